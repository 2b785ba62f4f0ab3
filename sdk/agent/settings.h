// Where a handle's keys are, and how to get at them. docs/c.md lists the settings.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "client/options.h"
#include "keys/formats/encryption.h"

namespace sigmill::agent {

struct Settings {
  // `given` is the program's NAME=VALUE list, whose paths start from `folder`. It comes first, then
  // a file that it names, then the environment, and then the usual file.
  static absl::StatusOr<Settings> Read(std::span<const std::string> given,
                                       const std::string& folder);

  client::Options server;  // unless there are `keys`

  std::string keys;
  keys::Passphrase passphrase;
  std::string backend = "auto";
  bool short_prehash = false;
  bool manage_keys = true;
};

}  // namespace sigmill::agent
