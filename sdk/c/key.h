// What the C API does with a key, wherever that is.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "keys/formats/key_parts.h"
#include "sdk/c/link.h"

namespace sigmill::capi {

struct Outcome {
  sigmill_status status = SIGMILL_OK;
  std::string why = {};
};

// A message, and the signature that is said to be its own.
struct Claim {
  Message message;
  Bytes signature;
};

// A message, and the place for its signature.
struct SignTask {
  Message message;
  sigmill_signature* signature;
};

struct Description {
  uint32_t version = 0;
  std::shared_ptr<const PublicKey> public_key;
  std::string certificate = {};
  std::shared_ptr<const KeyPair> pair = {};
};

// Messages have passed ToMessage. `version` overrides the key's own, unless it is 0.
class Key {
 public:
  virtual ~Key() = default;

  virtual Description Describe() = 0;
  virtual std::vector<Outcome> Sign(std::span<const SignTask> tasks, bool deterministic,
                                    uint32_t version) = 0;
  virtual std::vector<Outcome> Verify(std::span<const Claim> claims, uint32_t version) = 0;

  // The versions under which a large message is to be hashed to mu. None if it must go whole.
  virtual std::vector<Description> MuKeys(bool signing) = 0;
};

std::shared_ptr<Key> NewNamedKey(std::shared_ptr<Link> link, std::string name, uint32_t version);
std::shared_ptr<Key> NewMemoryKey(Algorithm algorithm, const keys::Parts& parts);
std::shared_ptr<Key> GenerateMemoryKey(Algorithm algorithm);

}  // namespace sigmill::capi
