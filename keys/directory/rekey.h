// Encrypts every key of a directory under a new passphrase.
//
// The new files are written into a draft folder, and one rename of that makes them all count. So
// at every moment the whole directory opens, under the old passphrase or else under the new one.
#pragma once

#include <filesystem>

#include "keys/passphrase.h"

namespace sigmill::keys {

// Returns how many files it has written. A directory that has the new passphrase already is no
// error, so a run that was killed can be repeated as it was.
absl::StatusOr<size_t> Rekey(const std::filesystem::path& directory, const Passphrase& old,
                             const Passphrase& fresh);

}  // namespace sigmill::keys
