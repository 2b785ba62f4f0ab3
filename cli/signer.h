// The KEY of sign and verify: one in this process, or one on a server.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "client/client.h"
#include "host/engine.h"

namespace sigmill::cli {

// Version 0 is the current one. A key from a file has that one alone. Thread-safe.
class Signer {
 public:
  // Fails unless the key, and the version that the arguments name, exist.
  static absl::StatusOr<std::unique_ptr<Signer>> Open(const Arguments& arguments);
  virtual ~Signer() = default;

  virtual absl::StatusOr<std::vector<client::Signed>> Sign(uint32_t version,
                                                           std::span<const Message> messages,
                                                           bool deterministic) = 0;
  virtual absl::StatusOr<std::vector<absl::StatusOr<bool>>> Verify(
      uint32_t version, std::span<const client::SignedMessage> items) = 0;
  virtual absl::StatusOr<client::VersionedPublicKey> GetPublicKey(uint32_t version) = 0;

  // As they were at Open. There is at least one.
  [[nodiscard]] virtual const client::KeyVersions& versions() const = 0;

  // The other methods take only versions that pass this, or 0.
  [[nodiscard]] absl::Status CheckVersion(uint32_t version) const;

  // How many items to give it at once.
  [[nodiscard]] virtual size_t chunk_items() const = 0;

  // Who has done the work, such as "on avx2".
  [[nodiscard]] virtual std::string where() const = 0;
};

// An engine for a command: it says only what is amiss.
absl::StatusOr<std::unique_ptr<Engine>> StartEngine(EngineOptions options);

}  // namespace sigmill::cli
