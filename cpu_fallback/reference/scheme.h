// ML-DSA's internal functions (FIPS 204 §6), line for line. They leave secrets on the stack, which
// reference.cc wipes.
#pragma once

#include <array>
#include <cstdint>

#include "cpu_fallback/reference/encoding.h"
#include "cpu_fallback/reference/ring.h"
#include "cpu_fallback/reference/sampling.h"
#include "mldsa/rounding.h"
#include "mldsa/secret.h"
#include "mldsa/shake.h"

namespace sigmill::reference {

// Algorithm 6, lines 3 and 5 to 9: writes pk, and sets the key's t0 and tr, from rho, s1 and s2.
template <class P>
void CompleteKey(DecodedPrivateKey<P>& key, uint8_t* pk) {
  auto t = InverseNtt(MatrixVectorNtt(ExpandA<P>(key.rho), Ntt(key.s1))) + key.s2;
  Declassify(&t, sizeof t);  // t1 is the public key, and the security proof takes t0 as known
  const auto t1 = Coefficientwise([](int32_t r) { return Power2Round(r).high; }, t);
  key.t0 = Coefficientwise([](int32_t r) { return Lift(Power2Round(r).low); }, t);
  PkEncode(DecodedPublicKey<P>{key.rho, t1}, pk);
  Shake256().Absorb({pk, P::kPublicKeyBytes}).Squeeze(key.tr);
}

// Algorithm 6.
template <class P>
void KeyGenInternal(const Seed& xi, uint8_t* pk, uint8_t* sk) {
  DecodedPrivateKey<P> key;
  WideSeed rho_prime;
  Shake256 h;
  h.Absorb(xi).Absorb(std::array<uint8_t, 2>{P::kK, P::kL});
  h.Squeeze(key.rho).Squeeze(rho_prime).Squeeze(key.key);
  Declassify(&key.rho, sizeof key.rho);  // part of the public key
  key.s1 = ExpandS<P, P::kL>(rho_prime, 0);
  key.s2 = ExpandS<P, P::kK>(rho_prime, P::kL);
  CompleteKey(key, pk);
  SkEncode(key, sk);
}

// Algorithm 7, lines 1 to 5, which depend on the key alone.
template <class P>
struct ExpandedPrivateKey {
  explicit ExpandedPrivateKey(const DecodedPrivateKey<P>& sk)
      : key(sk.key),
        tr(sk.tr),
        s1_hat(Ntt(sk.s1)),
        s2_hat(Ntt(sk.s2)),
        t0_hat(Ntt(sk.t0)),
        a_hat(ExpandA<P>(sk.rho)) {}

  Seed key;
  WideSeed tr;
  Vector<P::kL> s1_hat;
  Vector<P::kK> s2_hat;
  Vector<P::kK> t0_hat;
  Matrix<P> a_hat;
};

// H(mu | w1Encode(w1), lambda / 4).
template <class P>
std::array<uint8_t, P::kCTildeBytes> CommitmentHash(const WideSeed& mu, const Vector<P::kK>& w1) {
  return Shake256().Absorb(mu).Absorb(W1Encode<P>(w1)).template Squeeze<P::kCTildeBytes>();
}

// Algorithm 7, from line 7. Whether an attempt is rejected, and by which check, is public.
template <class P>
[[nodiscard]] bool SignInternal(const ExpandedPrivateKey<P>& sk, const WideSeed& mu, Bytes rnd,
                                uint8_t* sigma) {
  WideSeed rho_2;
  Shake256().Absorb(sk.key).Absorb(rnd).Absorb(mu).Squeeze(rho_2);
  for (size_t kappa = 0; kappa < size_t{kMaxAttempts} * P::kL; kappa += P::kL) {
    const auto y = ExpandMask<P>(rho_2, kappa);
    const auto w = InverseNtt(MatrixVectorNtt(sk.a_hat, Ntt(y)));
    const auto w1 = Coefficientwise([](int32_t r) { return Decompose<P>(r).high; }, w);
    const auto c_tilde = Declassified(CommitmentHash<P>(mu, w1));  // the challenge is public
    const Poly c_hat = Ntt(SampleInBall_vartime<P>(Shake256().Absorb(c_tilde)));
    const auto cs1 = InverseNtt(ScalarVectorNtt(c_hat, sk.s1_hat));
    const auto cs2 = InverseNtt(ScalarVectorNtt(c_hat, sk.s2_hat));
    const auto z = y + cs1;
    const auto r0 = Coefficientwise([](int32_t r) { return Lift(Decompose<P>(r).low); }, w - cs2);
    if (Declassified(InfinityNorm(z) >= P::kGamma1 - P::kBeta)) continue;
    if (Declassified(InfinityNorm(r0) >= P::kGamma2 - P::kBeta)) continue;

    const auto ct0 = InverseNtt(ScalarVectorNtt(c_hat, sk.t0_hat));
    if (Declassified(InfinityNorm(ct0) >= P::kGamma2)) continue;
    // The hints are public once the norms have passed.
    const auto h = Declassified(Coefficientwise(MakeHint<P>, Vector<P::kK>{} - ct0, w - cs2 + ct0));
    int ones = 0;
    for (const Poly& row : h) ones += static_cast<int>(std::ranges::count(row, 1));
    if (ones > P::kOmega) continue;

    SigEncode(Signature<P>{c_tilde, z, h}, sigma);
    Declassify(sigma, P::kSignatureBytes);
    return true;
  }
  return false;
}

// Algorithm 8, lines 1, 5 and 6, which depend on the key alone.
template <class P>
struct ExpandedPublicKey {
  explicit ExpandedPublicKey(Bytes pk) {
    const DecodedPublicKey<P> decoded = PkDecode<P>(pk.data());
    a_hat = ExpandA<P>(decoded.rho);
    t1_hat = Ntt(Coefficientwise([](int32_t r) { return r << kD; }, decoded.t1));
    Shake256().Absorb(pk).Squeeze(tr);
  }

  Matrix<P> a_hat;
  Vector<P::kK> t1_hat;  // NTT(t1 * 2^d)
  WideSeed tr;
};

// Algorithm 8.
template <class P>
bool VerifyInternal(const ExpandedPublicKey<P>& pk, const WideSeed& mu, Bytes sigma) {
  const auto signature = SigDecode<P>(sigma);
  if (!signature) return false;
  const auto& [c_tilde, z, h] = *signature;
  const Poly c_hat = Ntt(SampleInBall_vartime<P>(Shake256().Absorb(c_tilde)));
  const auto w = InverseNtt(MatrixVectorNtt(pk.a_hat, Ntt(z)) - ScalarVectorNtt(c_hat, pk.t1_hat));
  const auto w1 = Coefficientwise(UseHint_vartime<P>, h, w);
  return InfinityNorm(z) < P::kGamma1 - P::kBeta && c_tilde == CommitmentHash<P>(mu, w1);
}

}  // namespace sigmill::reference
