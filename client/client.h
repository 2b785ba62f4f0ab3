// A client of the gRPC API that takes batches of any size. It cuts them into calls that fit the
// server's limits, and keeps several in flight. It may be used from several threads.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mldsa/key.h"
#include "mldsa/message.h"

namespace sigmill::client {

struct KeyName {
  std::string name;
  uint32_t version = 0;  // the current one
};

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

// A server that cannot be reached, or does not answer in time, gives UNAVAILABLE.
class Client {
 public:
  explicit Client(const std::string& address);
  ~Client();

  absl::StatusOr<std::vector<Signed>> Sign(const KeyName& key, std::span<const Message> messages,
                                           bool deterministic);

  // For each item, whether it is valid, or its fault.
  absl::StatusOr<std::vector<absl::StatusOr<bool>>> Verify(const KeyName& key,
                                                           std::span<const SignedMessage> items);

  absl::StatusOr<VersionedPublicKey> GetPublicKey(const KeyName& key);

  // Oldest first.
  absl::StatusOr<std::vector<uint32_t>> ListVersions(const std::string& key);

 private:
  class Connection;
  const std::unique_ptr<Connection> connection_;
};

}  // namespace sigmill::client
