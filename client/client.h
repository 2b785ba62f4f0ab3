// A client of the gRPC API that takes batches of any size. It cuts them into calls that fit the
// server's limits and the caller's quota, keeps several in flight, and tries again when the server
// sheds work or restarts. It may be used from several threads.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/options.h"
#include "mldsa/key.h"
#include "mldsa/message.h"

namespace sigmill::client {

struct Signed {
  absl::StatusOr<std::string> signature;  // or the item's fault
  uint32_t key_version = 0;
};

struct SignedMessage {
  Message message;
  Bytes signature;
};

struct VersionedPublicKey {
  std::shared_ptr<const PublicKey> key;
  uint32_t version = 0;
};

struct KeyVersions {
  std::vector<uint32_t> enabled;  // oldest first
  uint32_t current = 0;           // 0 if it is disabled
};

// A server that cannot be reached, or does not answer in time, gives UNAVAILABLE.
class Client {
 public:
  static absl::StatusOr<std::unique_ptr<Client>> Create(Options options);
  ~Client();

  absl::StatusOr<std::vector<Signed>> Sign(const KeyName& key, std::span<const Message> messages,
                                           bool deterministic);

  // For each item, whether it is valid, or its fault.
  absl::StatusOr<std::vector<absl::StatusOr<bool>>> Verify(const KeyName& key,
                                                           std::span<const SignedMessage> items);

  absl::StatusOr<VersionedPublicKey> GetPublicKey(const KeyName& key);
  absl::StatusOr<KeyVersions> ListVersions(const std::string& key);

 private:
  class Connection;
  explicit Client(std::unique_ptr<Connection> connection);
  const std::unique_ptr<Connection> connection_;
};

}  // namespace sigmill::client
