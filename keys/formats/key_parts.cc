#include "keys/formats/key_parts.h"

#include <algorithm>

#include "cpu_fallback/reference/reference.h"

namespace sigmill::keys {
namespace {

using Assembled = Result<std::shared_ptr<const KeyPair>>;

bool SameSecret(Bytes a, Bytes b) {
  if (a.size() != b.size()) return false;
  volatile uint8_t differences = 0;
  for (size_t i = 0; i < a.size(); ++i) differences = differences | (a[i] ^ b[i]);
  return differences == 0;
}

Assembled FromSeed(const CpuBackend& generator, Algorithm algorithm, Bytes seed) {
  Secret<Seed> xi{};
  if (seed.size() != xi.size()) {
    return Error{"its seed has " + std::to_string(seed.size()) + " bytes, not 32"};
  }
  std::ranges::copy(seed, xi.begin());
  return KeyPair::FromSeed(generator, algorithm, xi);
}

Assembled FromExpanded(Algorithm algorithm, Bytes expanded) {
  auto public_key = reference::DerivePublicKey(algorithm, expanded);
  if (!public_key.ok()) return Error{"its expanded key is damaged: " + public_key.error().message};
  auto pair = std::make_shared<KeyPair>();
  pair->public_key = {algorithm, *std::move(public_key)};
  pair->private_key.assign(expanded.begin(), expanded.end());
  return pair;
}

// Every size here takes two bytes.
std::string LongElement(char identifier, const std::string& contents) {
  const size_t size = contents.size();
  return std::string{identifier, '\x82', static_cast<char>(size >> 8), static_cast<char>(size)} +
         contents;
}

}  // namespace

Assembled Assemble(const CpuBackend& generator, Algorithm algorithm, const Parts& parts) {
  Assembled pair = parts.seed ? FromSeed(generator, algorithm, *parts.seed)
                              : FromExpanded(algorithm, parts.expanded.value_or(Bytes()));
  if (!pair.ok()) return pair;
  if (parts.expanded && !SameSecret(*parts.expanded, (*pair)->private_key)) {
    return Error{"its expanded key does not follow from its seed"};
  }
  if (parts.public_key && !std::ranges::equal(*parts.public_key, (*pair)->public_key.bytes)) {
    return Error{"its public key does not belong to its private key"};
  }
  return pair;
}

std::string PublicKeyDer(const PublicKey& key) {
  constexpr char kSequence = 0x30;
  constexpr char kBitString = 0x03;
  constexpr char kNoSpareBits = 0;
  return LongElement(kSequence,
                     std::string(AsText(AlgorithmIdentifier(key.algorithm))) +
                         LongElement(kBitString, kNoSpareBits + std::string(AsText(key.bytes))));
}

}  // namespace sigmill::keys
