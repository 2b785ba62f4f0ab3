// The parameter sets of FIPS 204 (Tables 1 and 2) and the layouts that follow from them.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace sigmill {

using Bytes = std::span<const uint8_t>;
using MutableBytes = std::span<uint8_t>;

inline Bytes AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}
inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline constexpr int32_t kQ = 8380417;  // 2^23 - 2^13 + 1
inline constexpr int kN = 256;
inline constexpr int kD = 13;
inline constexpr int kT1Bits = 23 - kD;

inline constexpr int kSeedBytes = 32;      // xi, rho, K and rnd
inline constexpr int kWideSeedBytes = 64;  // rho', rho'', tr and mu
inline constexpr int kMaxContextBytes = 255;

// Signing gives up after this many attempts. The errata to Appendix C ask for at least 821, where
// the chance of getting that far is 2^-256. The counter kappa must also stay within 16 bits.
inline constexpr int kMaxAttempts = 1024;

using Seed = std::array<uint8_t, kSeedBytes>;
using WideSeed = std::array<uint8_t, kWideSeedBytes>;

// The size of a polynomial that is packed at `bits` a coefficient.
constexpr int PackedBytes(int bits) { return bits * kN / 8; }

enum class Algorithm : uint8_t { kMlDsa44, kMlDsa65, kMlDsa87 };
inline constexpr std::array kAlgorithms = {Algorithm::kMlDsa44, Algorithm::kMlDsa65,
                                           Algorithm::kMlDsa87};

template <Algorithm A, int K, int L, int Eta, int Tau, int Lambda, int32_t Gamma1, int32_t Gamma2,
          int Omega>
struct ParameterSet {
  static constexpr Algorithm kAlgorithm = A;
  static constexpr int kK = K;
  static constexpr int kL = L;
  static constexpr int kEta = Eta;
  static constexpr int kTau = Tau;
  static constexpr int kLambda = Lambda;
  static constexpr int32_t kGamma1 = Gamma1;
  static constexpr int32_t kGamma2 = Gamma2;
  static constexpr int kOmega = Omega;
  static constexpr int kBeta = Tau * Eta;

  // HighBits takes values in [0, kW1Values).
  static constexpr int kW1Values = (kQ - 1) / (2 * Gamma2);

  static constexpr int kEtaBits = std::bit_width(unsigned{2 * Eta});
  static constexpr int kZBits = std::bit_width(unsigned{2 * Gamma1 - 1});
  static constexpr int kW1Bits = std::bit_width(unsigned{kW1Values - 1});
  static constexpr int kEtaBytes = PackedBytes(kEtaBits);
  static constexpr int kZBytes = PackedBytes(kZBits);
  static constexpr int kW1Bytes = PackedBytes(kW1Bits);

  // pk = rho | t1 (Algorithm 22).
  static constexpr int kT1Offset = kSeedBytes;
  static constexpr int kPublicKeyBytes = kT1Offset + K * PackedBytes(kT1Bits);

  // sk = rho | K | tr | s1 | s2 | t0 (Algorithm 24).
  static constexpr int kKeyOffset = kSeedBytes;
  static constexpr int kTrOffset = 2 * kSeedBytes;
  static constexpr int kS1Offset = kTrOffset + kWideSeedBytes;
  static constexpr int kS2Offset = kS1Offset + L * kEtaBytes;
  static constexpr int kT0Offset = kS2Offset + K * kEtaBytes;
  static constexpr int kPrivateKeyBytes = kT0Offset + K * PackedBytes(kD);

  // sigma = c~ | z | h (Algorithm 26).
  static constexpr int kCTildeBytes = Lambda / 4;
  static constexpr int kZOffset = kCTildeBytes;
  static constexpr int kHintOffset = kZOffset + L * kZBytes;
  static constexpr int kHintBytes = Omega + K;
  static constexpr int kSignatureBytes = kHintOffset + kHintBytes;

  static_assert(kMaxAttempts * L < (1 << 16));
};

using MlDsa44 = ParameterSet<Algorithm::kMlDsa44, 4, 4, 2, 39, 128, 1 << 17, (kQ - 1) / 88, 80>;
using MlDsa65 = ParameterSet<Algorithm::kMlDsa65, 6, 5, 4, 49, 192, 1 << 19, (kQ - 1) / 32, 55>;
using MlDsa87 = ParameterSet<Algorithm::kMlDsa87, 8, 7, 2, 60, 256, 1 << 19, (kQ - 1) / 32, 75>;

// Calls `body` with the parameter-set type: WithParams(a, []<class P>(P) { ... }).
template <class Body>
constexpr decltype(auto) WithParams(Algorithm algorithm, Body&& body) {
  if (algorithm == Algorithm::kMlDsa44) return body(MlDsa44{});
  if (algorithm == Algorithm::kMlDsa65) return body(MlDsa65{});
  return body(MlDsa87{});
}

constexpr size_t PublicKeyBytes(Algorithm algorithm) {
  return WithParams(algorithm, []<class P>(P) { return P::kPublicKeyBytes; });
}
constexpr size_t PrivateKeyBytes(Algorithm algorithm) {
  return WithParams(algorithm, []<class P>(P) { return P::kPrivateKeyBytes; });
}
constexpr size_t SignatureBytes(Algorithm algorithm) {
  return WithParams(algorithm, []<class P>(P) { return P::kSignatureBytes; });
}

// FIPS 204 §5.4: a pre-hash needs 2 * lambda bits to keep the collision strength.
constexpr size_t MinPreHashBytes(Algorithm algorithm) {
  return WithParams(algorithm, []<class P>(P) { return 2 * P::kLambda / 8; });
}

constexpr std::string_view Name(Algorithm algorithm) {
  constexpr std::array<std::string_view, 3> kNames = {"ML-DSA-44", "ML-DSA-65", "ML-DSA-87"};
  return kNames[static_cast<size_t>(algorithm)];
}

constexpr std::optional<Algorithm> AlgorithmNamed(std::string_view name) {
  for (const Algorithm algorithm : kAlgorithms) {
    if (Name(algorithm) == name) return algorithm;
  }
  return std::nullopt;
}

constexpr std::optional<Algorithm> AlgorithmOfPublicKey(size_t size) {
  for (const Algorithm algorithm : kAlgorithms) {
    if (PublicKeyBytes(algorithm) == size) return algorithm;
  }
  return std::nullopt;
}

}  // namespace sigmill
