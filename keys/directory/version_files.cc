#include "keys/directory/version_files.h"

#include <sys/stat.h>

#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/files.h"
#include "keys/formats/public_key_forms.h"
#include "keys/formats/time.h"

namespace sigmill::keys {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kGuard = "retired by sigmill";

std::string Binding(Bytes private_file) {
  const std::optional<Sha256Digest> hash = HashOfEncryptedKey(private_file);
  return hash ? "private_key_sha256=" + Hex(*hash) : "";
}

}  // namespace

std::string PublicFile::Text(const PublicKey& key, Bytes private_file) {
  const std::string binding = Binding(private_file);
  return (binding.empty() ? "" : binding + "\n") + PublicKeyPem(key);
}

bool PublicFile::IsFor(Bytes private_file) const {
  const std::string binding = Binding(private_file);
  return !binding.empty() && WithoutBom(text).starts_with(binding);
}

absl::StatusOr<bool> VersionFiles::Has(const char* extension) const {
  struct stat unused;
  if (lstat(Path(extension).c_str(), &unused) == 0) return true;
  if (errno == ENOENT) return false;
  return FileError("read", Path(extension));
}

absl::StatusOr<SecretBytes> VersionFiles::Read(const char* extension) const {
  const fs::path path = Path(extension);
  if (std::error_code ignored; fs::is_other(path, ignored)) {  // a pipe would block
    return absl::InvalidArgumentError(path.string() + " is not a file");
  }
  // A file may move out of that folder at any time, but never into it.
  auto read = ReadSmallFile(directory_ / kRekeyFolder / path.filename());
  return absl::IsNotFound(read.status()) ? ReadSmallFile(path) : std::move(read);
}

absl::StatusOr<VersionFiles::Found> VersionFiles::Look(const char* mark) const {
  SIGMILL_ASSIGN_OR_RETURN(const bool there, Has(mark));
  if (!there) return Found::kNothing;
  const SecretBytes contents = Read(mark).value_or(SecretBytes());
  return Trimmed(WithoutBom(AsText(contents))) == kGuard ? Found::kGuard : Found::kMark;
}

absl::Time VersionFiles::TimeIn(const char* mark) const {
  const SecretBytes text = Read(mark).value_or(SecretBytes());
  return TimeFromText(std::string(WithoutBom(AsText(text)))).value_or(absl::UnixEpoch());
}

// A mark is empty at first, so that a full disk does not hold up a disable.
void VersionFiles::Date(const char* mark, absl::Time time) const {
  if (time != absl::UnixEpoch()) ReplacePublicFile(Path(mark), TimeText(time) + "\n").IgnoreError();
}

// In the opposite order to that in which a change writes them.
absl::StatusOr<Marks> VersionFiles::ReadMarks() const {
  Marks marks;
  if (Has(kEnabledMark).value_or(false)) marks.enabled_at = TimeIn(kEnabledMark);
  SIGMILL_ASSIGN_OR_RETURN(const Found disabled, Look(kDisabledMark));
  marks.disabled = disabled == Found::kMark;
  if (marks.disabled) marks.disabled_at = TimeIn(kDisabledMark);
  if (version_ == kAllVersions) return marks;
  SIGMILL_ASSIGN_OR_RETURN(const Found staged, Look(kStagedMark));
  SIGMILL_ASSIGN_OR_RETURN(marks.destroyed, Has(kDestroyedMark));
  SIGMILL_ASSIGN_OR_RETURN(marks.retired, Has(kRetiredMark));
  if (marks.retired) marks.retired_at = TimeIn(kRetiredMark);
  marks.retired = marks.retired || disabled == Found::kGuard || staged == Found::kGuard;
  marks.staged = staged == Found::kMark && !marks.retired;
  return marks;
}

absl::StatusOr<PublicFile> VersionFiles::ReadPublic() const {
  const absl::StatusOr<SecretBytes> contents = Read(kPublicFile);
  if (absl::IsNotFound(contents.status())) return PublicFile();
  SIGMILL_RETURN_IF_ERROR(contents.status());
  const absl::StatusOr<PublicKeys> keys = ParsePublicKeys(*contents);
  SIGMILL_RETURN_IF_ERROR(At(Path(kPublicFile).string(), keys.status()));
  if (keys->size() == 1) return PublicFile{keys->front(), std::string(AsText(*contents))};
  return absl::InvalidArgumentError(Path(kPublicFile).string() + " holds several keys");
}

absl::Status VersionFiles::Mark(const char* mark, bool set) const {
  if (!set) return RemoveFile(Path(mark));
  if (std::error_code ignored; fs::exists(Path(mark), ignored)) return absl::OkStatus();
  const absl::Status status = WriteNewFile(Path(mark), {});
  return absl::IsAlreadyExists(status) ? absl::OkStatus() : status;
}

absl::Status VersionFiles::Guard(bool current) const {
  return ReplacePublicFile(Path(current ? kDisabledMark : kStagedMark), std::string(kGuard) + "\n");
}

absl::Status VersionFiles::Retire(bool current, absl::Time time) const {
  SIGMILL_ASSIGN_OR_RETURN(const Marks marks, ReadMarks());
  if (!current || !marks.disabled) SIGMILL_RETURN_IF_ERROR(Guard(current));
  SIGMILL_RETURN_IF_ERROR(Mark(kRetiredMark));
  if (!marks.retired) Date(kRetiredMark, time);
  if (current) return Mark(kStagedMark, false);
  return marks.disabled ? absl::OkStatus() : Mark(kDisabledMark, false);
}

absl::Status VersionFiles::Disable(absl::Time time) const {
  SIGMILL_ASSIGN_OR_RETURN(const Found found, Look(kDisabledMark));
  SIGMILL_RETURN_IF_ERROR(Mark(found == Found::kGuard ? kRetiredMark : kDisabledMark));
  if (found == Found::kGuard) SIGMILL_RETURN_IF_ERROR(ReplaceFile(Path(kDisabledMark), {}));
  if (found != Found::kMark) Date(kDisabledMark, time);
  return absl::OkStatus();
}

// The time comes last. A reader that saw it beside the mark would take that for a later disable.
absl::Status VersionFiles::Enable(bool current) const {
  SIGMILL_ASSIGN_OR_RETURN(const Marks marks, ReadMarks());
  if (marks.retired) SIGMILL_RETURN_IF_ERROR(Guard(current));
  if (!marks.retired || !current) SIGMILL_RETURN_IF_ERROR(Mark(kDisabledMark, false));
  return NoteEnabled(std::max(absl::Now(), marks.enabled_at + absl::Nanoseconds(1)));
}

absl::Status VersionFiles::NoteEnabled(absl::Time time) const {
  return ReplacePublicFile(Path(kEnabledMark), ExactTimeText(time) + "\n");
}

// A writer that was killed may have left the public file of another pair.
absl::Status VersionFiles::Store(const PublicKey& key, Bytes private_file) const {
  SIGMILL_RETURN_IF_ERROR(
      HashOfEncryptedKey(private_file)
          ? ReplacePublicFile(Path(kPublicFile), PublicFile::Text(key, private_file))
          : RemoveFile(Path(kPublicFile)));
  return WriteNewFile(Path(kKeyFile), private_file);
}

absl::Status VersionFiles::Destroy(const PublicKey* key) const {
  const std::shared_ptr<const PublicKey> kept = ReadPublic().value_or(PublicFile()).key;
  if (key == nullptr) {
    SIGMILL_RETURN_IF_ERROR(RemoveFile(Path(kPublicFile)));
  } else if (kept == nullptr || kept->bytes != key->bytes) {
    SIGMILL_RETURN_IF_ERROR(ReplacePublicFile(Path(kPublicFile), PublicFile::Text(*key)));
  }
  SIGMILL_RETURN_IF_ERROR(Mark(kDestroyedMark));
  return RemoveFile(Path(kKeyFile));
}

}  // namespace sigmill::keys
