// Pseudorandom sampling (FIPS 204 §7.3). The rejection samplers take an XOF that has absorbed its
// seed, and squeeze for as long as they need.
#pragma once

#include <array>
#include <cstdint>

#include "cpu_fallback/reference/encoding.h"
#include "cpu_fallback/reference/ring.h"
#include "mldsa/secret.h"
#include "mldsa/shake.h"

namespace sigmill::reference {

// IntegerToBytes(x, 2).
constexpr std::array<uint8_t, 2> TwoBytes(size_t x) {
  return {static_cast<uint8_t>(x), static_cast<uint8_t>(x >> 8)};
}

// Algorithm 29.
template <class P, class Xof>
Poly SampleInBall_vartime(Xof& xof) {
  Poly c{};
  const auto signs = xof.template Squeeze<8>();
  for (int i = kN - P::kTau; i < kN; ++i) {
    int j = kN;
    while (j > i) j = xof.template Squeeze<1>()[0];
    const int bit = i + P::kTau - kN;
    c[i] = c[j];
    c[j] = ((signs[bit / 8] >> (bit % 8)) & 1) != 0 ? kQ - 1 : 1;
  }
  return c;
}

// Algorithms 30 and 14.
template <class Xof>
Poly RejNttPoly_vartime(Xof& xof) {
  Poly a;
  for (int j = 0; j < kN;) {
    const auto s = xof.template Squeeze<3>();
    const int32_t z = (s[2] & 0x7F) << 16 | s[1] << 8 | s[0];
    if (z < kQ) a[j++] = z;
  }
  return a;
}

// Algorithms 31 and 15.
template <class P, class Xof>
Poly RejBoundedPoly(Xof& xof) {
  Poly a;
  for (int j = 0; j < kN;) {
    const int32_t z = xof.template Squeeze<1>()[0];
    for (const int32_t b : {z & 15, z >> 4}) {
      // Which candidates are discarded says nothing about those that are kept.
      if (j == kN || Declassified(b >= (P::kEta == 2 ? 15 : 9))) continue;
      const int32_t b_mod_5 = b - 5 * (b * 13 >> 6);  // 13/64 is near enough to 1/5 below 15
      a[j++] = Lift(P::kEta - (P::kEta == 2 ? b_mod_5 : b));
    }
  }
  return a;
}

// Algorithm 32.
template <class P>
Matrix<P> ExpandA(const Seed& rho) {
  Matrix<P> a_hat;
  for (size_t r = 0; r < P::kK; ++r) {
    a_hat[r] = MakeVector<P::kL>([&](size_t s) {
      return RejNttPoly_vartime(Shake128().Absorb(rho).Absorb(TwoBytes(r << 8 | s)));
    });
  }
  return a_hat;
}

// Algorithm 33: s1 starts at 0, and s2 at l.
template <class P, size_t Size>
Vector<Size> ExpandS(const WideSeed& rho, size_t first) {
  return MakeVector<Size>([&](size_t r) {
    return RejBoundedPoly<P>(Shake256().Absorb(rho).Absorb(TwoBytes(first + r)));
  });
}

// Algorithm 34.
template <class P>
Vector<P::kL> ExpandMask(const WideSeed& rho, size_t kappa) {
  return MakeVector<P::kL>([&](size_t r) {
    const auto v = Shake256().Absorb(rho).Absorb(TwoBytes(kappa + r)).Squeeze<P::kZBytes>();
    return BitUnpack(v.data(), P::kZBits, P::kGamma1);
  });
}

}  // namespace sigmill::reference
