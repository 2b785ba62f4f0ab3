// What a key is made of, apart from any file's format. It needs no OpenSSL, so that the C library
// can carry it into any process.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "mldsa/key.h"

namespace sigmill::keys {

// What an encoding holds.
struct Parts {
  std::optional<Bytes> seed = {};
  std::optional<Bytes> expanded = {};
  std::optional<Bytes> public_key = {};
};

// It needs a seed or an expanded key, and whatever parts there are must agree.
Result<std::shared_ptr<const KeyPair>> Assemble(const CpuBackend& generator, Algorithm algorithm,
                                                const Parts& parts);

// In DER: a SEQUENCE of the object identifier 2.16.840.1.101.3.4.3.17, .18 or .19 (RFC 9881).
constexpr std::array<uint8_t, 13> AlgorithmIdentifier(Algorithm algorithm) {
  const auto arc = static_cast<uint8_t>(17 + static_cast<int>(algorithm));
  return {0x30, 0x0b, 0x06, 0x09, 0x60, 0x86, 0x48, 0x01, 0x65, 0x03, 0x04, 0x03, arc};
}

// DER's identifiers.
inline constexpr uint8_t kInteger = 0x02;
inline constexpr uint8_t kBitString = 0x03;
inline constexpr uint8_t kOctetString = 0x04;
inline constexpr uint8_t kUtf8String = 0x0c;
inline constexpr uint8_t kSequence = 0x30;
inline constexpr uint8_t kTag0 = 0x80;

// The element with this identifier, whose contents are `parts` end to end.
SecretBytes Element(uint8_t identifier, std::initializer_list<Bytes> parts);

// PKCS#8, in the form that has just those of the two that are not empty.
SecretBytes PrivateKeyDer(Algorithm algorithm, Bytes seed, Bytes expanded);

// SubjectPublicKeyInfo.
std::string PublicKeyDer(const PublicKey& key);

}  // namespace sigmill::keys
