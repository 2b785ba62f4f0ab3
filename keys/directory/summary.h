// What may be told of a key without its secrets, whether it is here or on a server.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keys/directory/directory.h"

namespace sigmill::keys {

struct KeySummary {
  struct Version {
    uint32_t number = 0;
    std::string state;
    bool encrypted = false;
    std::optional<Algorithm> algorithm = {};  // with the kid, only if its public key is known
    std::string kid = {};
    std::optional<absl::Time> created = {};
    bool destroyed = false;  // its private key; if it was retired, it still has that state
  };

  static absl::StatusOr<KeySummary> Of(const KeyDirectory& directory, const std::string& name);

  // That key, or with an empty name all.
  static absl::StatusOr<std::vector<KeySummary>> OfAll(const KeyDirectory& directory,
                                                       const std::string& only);

  // Fills in what is not known of the versions whose files could not be opened.
  void AddPairsFrom(const KeyDirectory& opened);

  std::string name = {};
  absl::StatusOr<uint32_t> signing =
      absl::NotFoundError("there is no such key");  // that version, or why none does
  std::vector<Version> versions = {};               // oldest first
};

}  // namespace sigmill::keys
