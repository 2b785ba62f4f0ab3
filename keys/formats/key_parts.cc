#include "keys/formats/key_parts.h"

#include <algorithm>
#include <bit>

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

SecretBytes Element(uint8_t identifier, std::initializer_list<Bytes> parts) {
  size_t size = 0;
  for (const Bytes part : parts) size += part.size();
  const int size_bytes = size < 0x80 ? 0 : CeilDiv<int>(std::bit_width(size), 8);
  SecretBytes der = {identifier, static_cast<uint8_t>(size_bytes == 0 ? size : 0x80 | size_bytes)};
  for (int i = size_bytes; i-- > 0;) der.push_back(static_cast<uint8_t>(size >> 8 * i));
  for (const Bytes part : parts) der.insert(der.end(), part.begin(), part.end());
  return der;
}

SecretBytes PrivateKeyDer(Algorithm algorithm, Bytes seed, Bytes expanded) {
  const SecretBytes whole = Element(kOctetString, {expanded});
  const SecretBytes choice = expanded.empty() ? Element(kTag0, {seed})
                             : seed.empty()
                                 ? whole
                                 : Element(kSequence, {Element(kOctetString, {seed}), whole});
  constexpr uint8_t kVersion[] = {0};
  return Element(kSequence, {Element(kInteger, {kVersion}), AlgorithmIdentifier(algorithm),
                             Element(kOctetString, {choice})});
}

std::string PublicKeyDer(const PublicKey& key) {
  constexpr uint8_t kNoSpareBits[] = {0};
  return std::string(AsText(Element(kSequence, {AlgorithmIdentifier(key.algorithm),
                                                Element(kBitString, {kNoSpareBits, key.bytes})})));
}

}  // namespace sigmill::keys
