// Arithmetic modulo q. Nothing here branches on, or divides, its input unless its name says so.
#pragma once

#include <cstdint>

#include "mldsa/compiler.h"
#include "mldsa/params.h"

namespace sigmill {

// q = 1 - x with x = 2^13 - 2^23 and x^3 = 0 (mod 2^32), so 1/q = 1 + x + x^2.
inline constexpr uint32_t kQInverse = 1U + (1U - kQ) + (1U - kQ) * (1U - kQ);
static_assert(kQInverse * kQ == 1U);

inline constexpr int32_t kMontgomeryOne = (int64_t{1} << 32) % kQ;
inline constexpr int32_t kMontgomerySquare = int64_t{kMontgomeryOne} * kMontgomeryOne % kQ;
inline constexpr int32_t kInverseN = kQ - (kQ - 1) / kN;

// All ones if a < 0, else zero.
SIGMILL_INLINE constexpr int32_t SignMask(int32_t a) { return a >> 31; }

SIGMILL_INLINE constexpr int32_t Abs(int32_t a) { return (a ^ SignMask(a)) - SignMask(a); }

// a / 2^32 mod q, of magnitude at most |a| / 2^32 + q / 2 + 1: below q for |a| < 2^31 (q - 2).
SIGMILL_INLINE constexpr int32_t MontgomeryReduce(int64_t a) {
  const auto m = static_cast<int32_t>(static_cast<uint32_t>(a) * kQInverse);
  return static_cast<int32_t>((a - int64_t{m} * kQ) >> 32);
}

// a mod q, in (-3q/4, 3q/4), for a < 2^31 - 2^22.
SIGMILL_INLINE constexpr int32_t PartialReduce(int32_t a) {
  return a - ((a + (1 << 22)) >> 23) * kQ;
}

// From (-q, q) to [0, q).
SIGMILL_INLINE constexpr int32_t Lift(int32_t a) { return a + (SignMask(a) & kQ); }

// a mod q in [0, q), for a < 2^31 - 2^22.
SIGMILL_INLINE constexpr int32_t Canonical(int32_t a) { return Lift(PartialReduce(a)); }

// a mod± q, for a in [0, q).
SIGMILL_INLINE constexpr int32_t Centered(int32_t a) {
  return a - (SignMask((kQ - 1) / 2 - a) & kQ);
}

// a * b mod q in [0, q), for any a and |b| < q.
SIGMILL_INLINE constexpr int32_t MulMod(int32_t a, int32_t b) {
  return Lift(MontgomeryReduce(int64_t{MontgomeryReduce(int64_t{a} * b)} * kMontgomerySquare));
}

// In the fast back ends, Montgomery reduction divides a product by 2^32, and the inverse NTT leaves
// it multiplied by 256. One of the product's two sides carries this factor to make up for both.
inline constexpr int32_t kProductScale = MulMod(kMontgomeryOne, kInverseN);

// zeta^exponent, for a public exponent of either sign. zeta = 1753 has order 512.
SIGMILL_INLINE constexpr int32_t ZetaPower(int exponent) {
  int32_t result = 1;
  int32_t power = 1753;
  for (int bit = 0; bit < 9; ++bit, power = MulMod(power, power)) {
    if (((exponent >> bit) & 1) != 0) result = MulMod(result, power);
  }
  return result;
}

// zeta^BitRev8(m), the twiddle factors of Algorithms 41 and 42.
SIGMILL_INLINE constexpr int32_t Zeta(int m) {
  int reversed = 0;
  for (int bit = 0; bit < 8; ++bit) reversed |= ((m >> bit) & 1) << (7 - bit);
  return ZetaPower(reversed);
}

// The factor of the butterfly whose first input is coefficient j, and its second j + length.
SIGMILL_INLINE constexpr int32_t ForwardTwiddle(int j, int length) {
  return Zeta((kN + j) / (2 * length));
}
SIGMILL_INLINE constexpr int32_t InverseTwiddle(int j, int length) {
  return kQ - Zeta((2 * kN - 1 - j) / (2 * length));
}

// A public factor, prepared for Barrett multiplication: one high and two low products.
struct BarrettFactor {
  int32_t value;     // centred
  int32_t quotient;  // round(value * 2^32 / q)
};

SIGMILL_INLINE constexpr BarrettFactor MakeBarrettFactor(int32_t factor) {
  const int32_t value = Centered(factor);
  const int64_t half = value < 0 ? -kQ / 2 : kQ / 2;
  return {value, static_cast<int32_t>((value * (int64_t{1} << 32) + half) / kQ)};
}

}  // namespace sigmill
