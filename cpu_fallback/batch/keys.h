// Key generation, and keys prepared for signing and verifying.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu_fallback/batch/matrix.h"
#include "cpu_fallback/batch/ntt.h"
#include "cpu_fallback/batch/packing.h"
#include "cpu_fallback/batch/rounding.h"
#include "cpu_fallback/batch/sampling.h"
#include "cpu_fallback/batch/sparse.h"
#include "mldsa/backend.h"
#include "mldsa/secret.h"

namespace sigmill::batch {

inline constexpr int32_t kT0Bias = 1 << (kD - 1);

template <class Isa, class P>
struct PreparedSigningKey final : SigningKey {
  PreparedSigningKey(const Ntt<Isa>& ntt, const uint8_t* sk)
      : tr(Load<WideSeed>(sk + P::kTrOffset)) {
    std::copy_n(sk + P::kKeyOffset, kSeedBytes, secret.key.data());
    ExpandA<Isa, P, SplitForm<Isa, P>::kScale>(sk, a_hat);
    Poly<Isa> poly;
    for (int row = 0; row < P::kL + P::kK; ++row) {
      Unpack<Isa, P::kEtaBits>(sk + P::kS1Offset + row * P::kEtaBytes, poly);
      (row < P::kL ? secret.s1[row] : secret.s2[row - P::kL]).Fill(poly);
    }
    for (int row = 0; row < P::kK; ++row) {
      Unpack<Isa, kD>(sk + P::kT0Offset + row * PackedBytes(kD), poly);
      ntt.Forward([&](int i) SIGMILL_LAMBDA { return kT0Bias - poly[i]; }, poly);
      for (int i = 0; i < Isa::kVectors; ++i) {
        t0_hat.at(row, 0, i) = Scale<Isa, kProductScale>(poly[i]);
      }
    }
  }

  struct Secrets {
    typename SparseProduct<Isa, P>::Table s1[P::kL];
    typename SparseProduct<Isa, P>::Table s2[P::kK];
    Seed key;  // K
  };

  Matrix<Isa, P::kK, P::kL> a_hat;
  Matrix<Isa, P::kK, 1> t0_hat;
  Secret<Secrets> secret;
  WideSeed tr;
};

template <class Isa, class P>
struct PreparedVerifyingKey final : VerifyingKey {
  PreparedVerifyingKey(const Ntt<Isa>& ntt, const uint8_t* pk) {
    constexpr int32_t kScale = SplitForm<Isa, P>::kScale;
    InterleavedHash<Isa> hash({pk, P::kPublicKeyBytes});
    ExpandA<Isa, P, kScale>(pk, matrix, hash);
    hash.Finish(tr);
    for (int row = 0; row < P::kK; ++row) {
      Poly<Isa> t1;
      Unpack<Isa, kT1Bits>(pk + P::kT1Offset + row * PackedBytes(kT1Bits), t1);
      ntt.Forward([&](int i) SIGMILL_LAMBDA { return -(t1[i] << kD); }, t1);
      for (int i = 0; i < Isa::kVectors; ++i) {
        matrix.at(row, P::kL, i) = Scale<Isa, kScale>(t1[i]);
      }
    }
  }

  // A, with -t1 * 2^d as a last column: its product with (z, c) gives w' in split form.
  Matrix<Isa, P::kK, P::kL + 1> matrix;
  WideSeed tr;
};

// Algorithm 6.
template <class Isa, class P>
void GenerateKey(const Ntt<Isa>& ntt, const Seed& xi, uint8_t* pk, uint8_t* sk) {
  WideSeed rho_prime;
  ScalarShake256<Isa> h;
  h.Absorb(xi).Absorb(std::array<uint8_t, 2>{P::kK, P::kL});
  h.Squeeze({sk, kSeedBytes}).Squeeze(rho_prime).Squeeze({sk + P::kKeyOffset, kSeedBytes});
  Declassify(sk, kSeedBytes);  // rho is part of the public key
  std::copy_n(sk, kSeedBytes, pk);

  // A is used once, so s1 carries the scale.
  constexpr int32_t kScale = Centered(kProductScale);
  static_assert(P::kEta * Abs(kScale) <= Ntt<Isa>::kMaxForwardInput);
  Poly<Isa> s[P::kL + P::kK];  // NTT(s1), then s2
  Expand<Isa, BoundedSampler<Isa, P::kEta>>(
      rho_prime, P::kL + P::kK, [](int row) { return row; },
      [&](int row, const Samples<Isa>& stored) {
        Pack<Isa, P::kEtaBits>([&](int i) SIGMILL_LAMBDA { return stored[i]; },
                               sk + P::kS1Offset + row * P::kEtaBytes);
        for (int i = 0; i < Isa::kVectors; ++i) s[row][i] = P::kEta - stored[i];
        if (row >= P::kL) return;
        ntt.Forward([&](int i) SIGMILL_LAMBDA { return s[row][i] * kScale; }, s[row]);
      });

  Poly<Isa> t[P::kK];
  const auto a_hat = std::make_unique_for_overwrite<Matrix<Isa, P::kK, P::kL>>();
  ExpandA<Isa, P, 1>(pk, *a_hat);
  a_hat->Multiply(s, t);
  for (int row = 0; row < P::kK; ++row) {
    Poly<Isa> t1;
    Poly<Isa> stored_t0;
    ntt.Inverse(t[row]);
    for (int i = 0; i < Isa::kVectors; ++i) {
      const Vec<Isa> sum = t[row][i] - kHalfQ + s[P::kL + row][i];
      const Vec<Isa> r = sum + ((sum >> 31) & kQ);
      t1[i] = (r + (kT0Bias - 1)) >> kD;  // Power2Round
      stored_t0[i] = kT0Bias - (r - (t1[i] << kD));
    }
    Pack<Isa, kT1Bits>(t1, pk + P::kT1Offset + row * PackedBytes(kT1Bits));
    Pack<Isa, kD>(stored_t0, sk + P::kT0Offset + row * PackedBytes(kD));
  }
  // t1 is the public key, and the security proof takes t0 as known.
  Declassify(pk, P::kPublicKeyBytes);
  Declassify(sk + P::kT0Offset, P::kPrivateKeyBytes - P::kT0Offset);
  ScalarShake256<Isa>().Absorb({pk, P::kPublicKeyBytes}).Squeeze({sk + P::kTrOffset, 64});
}

}  // namespace sigmill::batch
