// Keys in the standard's encodings, as they pass from storage to the engine.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "mldsa/backend.h"
#include "mldsa/params.h"
#include "mldsa/secret.h"

namespace sigmill {

struct PublicKey {
  // Null unless `raw` has the size of a public key.
  static std::shared_ptr<const PublicKey> FromRaw(Bytes raw) {
    const std::optional<Algorithm> algorithm = AlgorithmOfPublicKey(raw.size());
    if (!algorithm) return nullptr;
    return std::make_shared<PublicKey>(PublicKey{*algorithm, {raw.begin(), raw.end()}});
  }

  Algorithm algorithm;
  std::vector<uint8_t> bytes;
};

struct KeyPair {
  static std::shared_ptr<const KeyPair> FromSeed(const CpuBackend& backend, Algorithm algorithm,
                                                 const Seed& seed) {
    auto pair = std::make_shared<KeyPair>();
    pair->public_key = {algorithm, std::vector<uint8_t>(PublicKeyBytes(algorithm))};
    pair->private_key.resize(PrivateKeyBytes(algorithm));
    pair->seed.assign(seed.begin(), seed.end());
    backend.GenerateKey(algorithm, seed, pair->public_key.bytes.data(), pair->private_key.data());
    return pair;
  }

  [[nodiscard]] Algorithm algorithm() const { return public_key.algorithm; }

  PublicKey public_key;
  SecretBytes private_key;
  SecretBytes seed;  // empty if the key came without one

  // Names this pair in caches. Unlike its address, it never passes to another.
  const uint64_t serial = next_serial++;

 private:
  static inline std::atomic<uint64_t> next_serial = 0;
};

}  // namespace sigmill
