// Changing the key directory. Each change is one file that appears or goes, so a reader or a crash
// sees the state before it or the state after.
#pragma once

#include <filesystem>
#include <string>

#include "keys/directory/creation.h"
#include "keys/directory/directory.h"
#include "keys/directory/lock.h"
#include "keys/directory/summary.h"

namespace sigmill::keys {

// It holds the directory's lock, so writers take turns.
class KeyEditor {
 public:
  // With a passphrase, new files are encrypted. With `create`, it makes the directory if need be.
  static absl::StatusOr<KeyEditor> Open(const std::filesystem::path& directory, std::string name,
                                        Passphrase passphrase, bool create,
                                        Timeout timeout = std::nullopt);

  // Create, Rotate and Activate will put this on record with their version.
  void SetRequest(std::string hash) { request_ = std::move(hash); }

  // The version that has it on record already, if there is one.
  [[nodiscard]] std::optional<uint32_t> FindRequest() const;

  // The versions that the key had at Open.
  [[nodiscard]] absl::StatusOr<const Key*> key() const { return found_.Find(name_); }

  // As it is now.
  [[nodiscard]] absl::StatusOr<KeySummary> Summary() const;

  // The failure of a change, with whatever of it has taken effect all the same.
  [[nodiscard]] absl::Status AsItStands(const absl::Status& failure) const;

  // Why a change that is in force has left its marks of numbers to the next one. Mostly empty.
  [[nodiscard]] const std::string& left_undone() const { return left_undone_; }

  // An error if the current version is encrypted and there is no passphrase, so a rotation never
  // drops the encryption. If it is gone, the newest that is left stands in for that, and there is
  // no answer.
  [[nodiscard]] absl::StatusOr<std::optional<Algorithm>> CurrentAlgorithm() const;

  // The version that waits to be activated, or null.
  [[nodiscard]] static const KeyVersion* Staged(const Key& key);

  // Stores version 1.
  absl::Status Create(const KeyPair& pair, const std::string& object_id = "");

  // Stores the next version, and returns its number.
  absl::StatusOr<uint32_t> Rotate(const KeyPair& pair, bool stage);

  // Makes the staged version the current one, and returns its number.
  absl::StatusOr<uint32_t> Activate();

  // One version, or with kAllVersions the key as a whole, which leaves each version's own state.
  absl::Status SetDisabled(uint32_t version, bool disabled);

  absl::Status Retire(uint32_t version);

  // Removes the private key of a version, or with kAllVersions of each. They must be retired,
  // disabled or missing.
  absl::Status Destroy(uint32_t version);

  // Of any key, if there is one.
  [[nodiscard]] absl::StatusOr<std::optional<std::filesystem::path>> AnEncryptedFile() const;

 private:
  KeyEditor() = default;

  [[nodiscard]] VersionFiles Files(uint32_t version) const { return {directory_, name_, version}; }
  [[nodiscard]] absl::Status Record(uint32_t version, Creation creation) const;
  absl::Status MarkAsMade();
  void Afterwards(const absl::Status& marked);
  absl::Status Store(uint32_t version, const KeyPair& pair, bool stage,
                     const std::string& object_id = "");
  [[nodiscard]] absl::Status CheckPassphrase() const;
  [[nodiscard]] absl::Status CheckDestroyable(const Key& key, uint32_t version) const;

  std::filesystem::path directory_;
  std::string name_;
  Passphrase passphrase_;
  std::string request_;
  std::string left_undone_;
  Descriptor lock_;
  KeyDirectory found_;
};

}  // namespace sigmill::keys
