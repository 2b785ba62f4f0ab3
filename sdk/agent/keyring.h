// The keys of one handle: a server's, or those of a key directory as it is now.
#pragma once

#include <memory>
#include <string>

#include "client/signer.h"
#include "keys/directory/change.h"
#include "sdk/agent/settings.h"

namespace sigmill::agent {

// The payload that marks an error as one of the settings or their files, and not of the call.
inline constexpr char kBadSettings[] = "sigmill-bad-settings";

class Keyring {
 public:
  static absl::StatusOr<std::unique_ptr<Keyring>> Open(Settings settings);
  virtual ~Keyring() = default;

  // For one call on that key, or with an empty name on all.
  virtual absl::StatusOr<std::shared_ptr<client::Signer>> SignerFor(const std::string& name) = 0;

  virtual absl::StatusOr<keys::Changed> Change(const keys::Change& change) = 0;
  virtual absl::StatusOr<std::vector<keys::KeySummary>> Describe(const std::string& only) = 0;
};

}  // namespace sigmill::agent
