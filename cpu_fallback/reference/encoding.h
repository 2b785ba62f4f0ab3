// Conversions between polynomials and bytes (FIPS 204 §7.1 and §7.2).
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "cpu_fallback/reference/ring.h"
#include "mldsa/params.h"

namespace sigmill::reference {

// Algorithms 16 and 18, with the width in place of the bound.
void SimpleBitPack(const Poly& w, int bits, uint8_t* out);
Poly SimpleBitUnpack(const uint8_t* in, int bits);

// Algorithms 17 and 19: each coefficient is stored as b minus it.
void BitPack(const Poly& w, int bits, int32_t b, uint8_t* out);
Poly BitUnpack(const uint8_t* in, int bits, int32_t b);

template <size_t Size>
void SimpleBitPack(const Vector<Size>& v, int bits, uint8_t* out) {
  for (size_t i = 0; i < Size; ++i) SimpleBitPack(v[i], bits, out + i * PackedBytes(bits));
}

template <size_t Size>
void BitPack(const Vector<Size>& v, int bits, int32_t b, uint8_t* out) {
  for (size_t i = 0; i < Size; ++i) BitPack(v[i], bits, b, out + i * PackedBytes(bits));
}

template <size_t Size>
Vector<Size> BitUnpack(const uint8_t* in, int bits, int32_t b) {
  return MakeVector<Size>([&](size_t i) { return BitUnpack(in + i * PackedBytes(bits), bits, b); });
}

// Algorithm 20, for at most omega hints.
template <class P>
void HintBitPack_vartime(const Vector<P::kK>& h, uint8_t* y) {
  std::fill_n(y, P::kHintBytes, 0);
  int index = 0;
  for (int i = 0; i < P::kK; ++i) {
    for (int j = 0; j < kN; ++j) {
      if (h[i][j] != 0) y[index++] = static_cast<uint8_t>(j);
    }
    y[P::kOmega + i] = static_cast<uint8_t>(index);
  }
}

// Algorithm 21.
template <class P>
std::optional<Vector<P::kK>> HintBitUnpack_vartime(const uint8_t* y) {
  Vector<P::kK> h{};
  int index = 0;
  for (int i = 0; i < P::kK; ++i) {
    if (y[P::kOmega + i] < index || y[P::kOmega + i] > P::kOmega) return std::nullopt;
    for (const int first = index; index < y[P::kOmega + i]; ++index) {
      if (index > first && y[index - 1] >= y[index]) return std::nullopt;
      h[i][y[index]] = 1;
    }
  }
  for (; index < P::kOmega; ++index) {
    if (y[index] != 0) return std::nullopt;
  }
  return h;
}

template <class P>
struct DecodedPublicKey {
  Seed rho;
  Vector<P::kK> t1;
};

template <class P>
struct DecodedPrivateKey {
  Seed rho;
  Seed key;  // K
  WideSeed tr;
  Vector<P::kL> s1;
  Vector<P::kK> s2;
  Vector<P::kK> t0;
};

template <class P>
struct Signature {
  std::array<uint8_t, P::kCTildeBytes> c_tilde;
  Vector<P::kL> z;
  Vector<P::kK> h;
};

// Algorithm 22.
template <class P>
void PkEncode(const DecodedPublicKey<P>& key, uint8_t* pk) {
  std::ranges::copy(key.rho, pk);
  SimpleBitPack(key.t1, kT1Bits, pk + P::kT1Offset);
}

// Algorithm 23.
template <class P>
DecodedPublicKey<P> PkDecode(const uint8_t* pk) {
  DecodedPublicKey<P> key;
  std::copy_n(pk, kSeedBytes, key.rho.data());
  key.t1 = MakeVector<P::kK>([&](size_t i) {
    return SimpleBitUnpack(pk + P::kT1Offset + i * PackedBytes(kT1Bits), kT1Bits);
  });
  return key;
}

// Algorithm 24.
template <class P>
void SkEncode(const DecodedPrivateKey<P>& key, uint8_t* sk) {
  std::ranges::copy(key.rho, sk);
  std::ranges::copy(key.key, sk + P::kKeyOffset);
  std::ranges::copy(key.tr, sk + P::kTrOffset);
  BitPack(key.s1, P::kEtaBits, P::kEta, sk + P::kS1Offset);
  BitPack(key.s2, P::kEtaBits, P::kEta, sk + P::kS2Offset);
  BitPack(key.t0, kD, 1 << (kD - 1), sk + P::kT0Offset);
}

// Algorithm 25.
template <class P>
DecodedPrivateKey<P> SkDecode(const uint8_t* sk) {
  DecodedPrivateKey<P> key;
  std::copy_n(sk, kSeedBytes, key.rho.data());
  std::copy_n(sk + P::kKeyOffset, kSeedBytes, key.key.data());
  std::copy_n(sk + P::kTrOffset, kWideSeedBytes, key.tr.data());
  key.s1 = BitUnpack<P::kL>(sk + P::kS1Offset, P::kEtaBits, P::kEta);
  key.s2 = BitUnpack<P::kK>(sk + P::kS2Offset, P::kEtaBits, P::kEta);
  key.t0 = BitUnpack<P::kK>(sk + P::kT0Offset, kD, 1 << (kD - 1));
  return key;
}

// Algorithm 26.
template <class P>
void SigEncode(const Signature<P>& signature, uint8_t* sigma) {
  std::ranges::copy(signature.c_tilde, sigma);
  BitPack(signature.z, P::kZBits, P::kGamma1, sigma + P::kZOffset);
  HintBitPack_vartime<P>(signature.h, sigma + P::kHintOffset);
}

// Algorithm 27.
template <class P>
std::optional<Signature<P>> SigDecode(Bytes sigma) {
  if (sigma.size() != P::kSignatureBytes) return std::nullopt;
  const auto h = HintBitUnpack_vartime<P>(&sigma[P::kHintOffset]);
  if (!h) return std::nullopt;
  Signature<P> signature{{}, BitUnpack<P::kL>(&sigma[P::kZOffset], P::kZBits, P::kGamma1), *h};
  std::copy_n(sigma.data(), P::kCTildeBytes, signature.c_tilde.data());
  return signature;
}

// Algorithm 28.
template <class P>
std::array<uint8_t, P::kK * P::kW1Bytes> W1Encode(const Vector<P::kK>& w1) {
  std::array<uint8_t, P::kK * P::kW1Bytes> encoded;
  SimpleBitPack(w1, P::kW1Bits, encoded.data());
  return encoded;
}

}  // namespace sigmill::reference
