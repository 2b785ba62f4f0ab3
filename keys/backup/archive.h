// The file of a backup. docs/backups.md gives its format.
#pragma once

#include <map>
#include <string>

#include "keys/directory/version_files.h"

namespace sigmill::keys {

inline constexpr size_t kMaxBackupBytes = size_t{256} << 20;

// A version, or under kAllVersions the marks of its key as a whole.
struct SavedVersion {
  Marks marks;
  bool encrypted = false;                            // in the directory that it is from
  std::shared_ptr<const PublicKey> public_key = {};  // if it is known
  std::shared_ptr<const KeyPair> pair = {};          // unless it is destroyed or missing
  std::string creation = {};                         // these two as their files have them
  std::string certificate = {};
};

using SavedKey = std::map<uint32_t, SavedVersion>;
using SavedKeys = std::map<std::string, SavedKey>;

// Not yet encrypted. The same keys give the same bytes.
absl::StatusOr<SecretBytes> BackupContents(const SavedKeys& keys);

absl::StatusOr<SecretBytes> EncryptBackup(Bytes contents, const Passphrase& passphrase);
absl::StatusOr<SavedKeys> OpenBackup(Bytes file, const Passphrase& passphrase);

}  // namespace sigmill::keys
