// Saving a whole key directory, and merging what was saved into one.
#pragma once

#include <filesystem>
#include <functional>

#include "keys/backup/archive.h"

namespace sigmill::keys {

// All keys as they are at one moment. The directory may be read-only.
absl::StatusOr<SavedKeys> SaveKeys(const std::filesystem::path& directory,
                                   const Passphrase& passphrase);

struct RestoreOptions {
  Passphrase passphrase;  // the directory's

  // Otherwise, keys that were plain stay so, unless there are encrypted ones here or among them.
  bool encrypt = false;
  std::function<void(const std::string&)> on_change;
};

// It only ever adds versions, and takes rights away from those that are there. If a number stands
// for two pairs, nothing is changed. A run that was killed can be repeated as it was.
absl::Status RestoreKeys(const SavedKeys& keys, const std::filesystem::path& directory,
                         const RestoreOptions& options);

}  // namespace sigmill::keys
