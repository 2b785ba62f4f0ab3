// The files of one version of a key, or with kAllVersions those of the key as a whole.
//
// Earlier releases know no retirement. So a retired version also has a guard: a mark that they do
// know, whose contents tell this release what it is for. It is the staged mark, under which they
// still verify. For the current version it is the disabled mark, or an older one would take over.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "keys/directory/layout.h"
#include "keys/formats/private_key.h"

namespace sigmill::keys {

struct Marks {
  bool operator==(const Marks&) const = default;

  bool staged = false;  // it is published and verifies, but does not sign yet
  bool disabled = false;
  bool retired = false;    // it is published and verifies, but never signs again
  bool destroyed = false;  // its private key is gone on purpose

  // Only this tells a version that was enabled again from an older copy, in which it never was
  // disabled.
  absl::Time enabled_at = absl::UnixEpoch();

  // These two are only shown. The start of 1970 stands for a time that is not on record.
  absl::Time disabled_at = absl::UnixEpoch();
  absl::Time retired_at = absl::UnixEpoch();
};

// A public key that is kept apart, since its private key is encrypted or destroyed.
struct PublicFile {
  static std::string Text(const PublicKey& key, Bytes private_file = {});

  // Whether it was written for this encrypted file, and so can stand for it unopened.
  [[nodiscard]] bool IsFor(Bytes private_file) const;

  std::shared_ptr<const PublicKey> key;  // null if there is no such file
  std::string text = {};
};

// Who changes them holds the directory's lock.
class VersionFiles {
 public:
  VersionFiles(std::filesystem::path directory, std::string name, uint32_t version)
      : directory_(std::move(directory)), name_(std::move(name)), version_(version) {}

  [[nodiscard]] std::filesystem::path Path(const char* extension) const {
    return directory_ / FileName(name_, version_, extension);
  }
  [[nodiscard]] absl::StatusOr<bool> Has(const char* extension) const;

  // From kRekeyFolder, if it is there.
  [[nodiscard]] absl::StatusOr<SecretBytes> Read(const char* extension) const;
  [[nodiscard]] absl::StatusOr<Marks> ReadMarks() const;
  [[nodiscard]] absl::StatusOr<PublicFile> ReadPublic() const;

  [[nodiscard]] absl::Status Mark(const char* mark, bool set = true) const;

  // `current` says that no higher version has been activated.
  [[nodiscard]] absl::Status Retire(bool current, absl::Time time) const;
  [[nodiscard]] absl::Status Disable(absl::Time time) const;
  [[nodiscard]] absl::Status Enable(bool current) const;
  [[nodiscard]] absl::Status NoteEnabled(absl::Time time) const;

  // `private_file` is what EncodePrivateKey has made.
  [[nodiscard]] absl::Status Store(const PublicKey& key, Bytes private_file) const;

  // It keeps the public key, if that is given.
  [[nodiscard]] absl::Status Destroy(const PublicKey* key) const;

 private:
  enum class Found : uint8_t { kNothing, kMark, kGuard };

  [[nodiscard]] absl::StatusOr<Found> Look(const char* mark) const;
  [[nodiscard]] absl::Time TimeIn(const char* mark) const;
  void Date(const char* mark, absl::Time time) const;
  [[nodiscard]] absl::Status Guard(bool current) const;

  std::filesystem::path directory_;
  std::string name_;
  uint32_t version_;
};

}  // namespace sigmill::keys
