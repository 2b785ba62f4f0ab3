// One handle over keys wherever they are: on a server (client.h), or in this process
// (local_signer.h). Both give the same results and refuse the same items.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/key_name.h"
#include "base/shared_bytes.h"
#include "mldsa/key.h"
#include "mldsa/message.h"

namespace sigmill::client {

class Document;

struct Signed {
  absl::StatusOr<SharedBytes> signature;  // or the item's fault
  uint32_t key_version = 0;
};

struct SignedMessage {
  Message message;
  Bytes signature;
};

// Whether an item is valid, or its fault.
using Verdict = absl::StatusOr<bool>;

struct VersionedPublicKey {
  std::shared_ptr<const PublicKey> key;
  uint32_t version = 0;
  std::string certificate = {};  // in DER, if one lies beside the key
};

struct KeyVersions {
  std::vector<uint32_t> enabled;       // oldest first; there is at least one
  uint32_t current = 0;                // 0 if it is disabled
  std::optional<Algorithm> algorithm;  // of the current one
  bool needs_sign_large = false;       // mu is no way to sign a large message
  bool needs_sign_jwt = false;         // a token can be had only from the server
  std::string object_id = {};          // of version 1, if PKCS#11 has made it
};

enum class Use : uint8_t { kSign, kVerify, kPublicKey };

// A batch may have any number of items, and its results keep their order. A server takes messages
// of up to 1 MiB; any_size.h is for those of any size. Any number of threads may share a signer.
class Signer {
 public:
  virtual ~Signer() = default;

  virtual absl::StatusOr<std::vector<Signed>> Sign(const KeyName& key,
                                                   std::span<const Message> messages,
                                                   bool deterministic) = 0;
  virtual absl::StatusOr<std::vector<Verdict>> Verify(const KeyName& key,
                                                      std::span<const SignedMessage> items) = 0;
  virtual absl::StatusOr<VersionedPublicKey> GetPublicKey(const KeyName& key) = 0;

  // Hands over the whole document, where any_size.h would send only its mu.
  virtual absl::StatusOr<Signed> SignLarge(const KeyName& key, Document& document,
                                           bool deterministic) = 0;

  // Those with an enabled version, by name.
  virtual absl::StatusOr<std::map<std::string, KeyVersions>> ListKeys() = 0;

  // If the key, or a version that is named, is not among them, it fails as that use of it would.
  virtual absl::StatusOr<KeyVersions> ListVersions(const KeyName& key, Use use) = 0;

  // How many items at once keep it busy.
  [[nodiscard]] virtual size_t chunk_items() const = 0;

  // Who has done the work, such as "on avx2".
  [[nodiscard]] virtual std::string where() const = 0;
};

}  // namespace sigmill::client
