#include "keys/directory/rekey.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "keys/directory/directory.h"
#include "keys/directory/layout.h"
#include "keys/directory/lock.h"
#include "keys/files.h"

namespace sigmill::keys {
namespace {

namespace fs = std::filesystem;

// Whoever could read the old file, such as a service when root runs this, can read the new one.
absl::Status TakeOwnerAndMode(const fs::path& from, const fs::path& to) {
  struct stat old = {};
  struct stat own = {};
  const bool taken = stat(from.c_str(), &old) == 0 && stat(to.c_str(), &own) == 0 &&
                     ((old.st_uid == own.st_uid && old.st_gid == own.st_gid) ||
                      chown(to.c_str(), old.st_uid, old.st_gid) == 0) &&
                     chmod(to.c_str(), old.st_mode & ALLPERMS) == 0;
  return taken ? absl::OkStatus() : FileError("keep the owner and the mode of", from);
}

// All drafts are synced together.
absl::Status WriteUnsynced(const fs::path& path, std::string_view text, const fs::path& model) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || file.Write(text) != text.size()) return FileError("write", path);
  return TakeOwnerAndMode(model, path);
}

absl::Status WriteDrafts(const KeyPair& pair, const Passphrase& passphrase, const fs::path& old,
                         const VersionFiles& drafts) {
  const fs::path draft = drafts.Path(kKeyFile);
  if (std::error_code ignored; fs::is_symlink(old, ignored)) {
    return absl::FailedPreconditionError(
        old.string() + " is a link, whose target would keep the old passphrase; rekey a copy");
  }
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes pem,
                           EncodePrivateKey(pair, BestForm(pair), Format::kPem, passphrase));
  SIGMILL_RETURN_IF_ERROR(WriteUnsynced(draft, AsText(pem), old));
  SIGMILL_ASSIGN_OR_RETURN(const PrivateKey reread, LoadPrivateKey(draft, {passphrase}));
  if (reread.pair->private_key != pair.private_key) {
    return absl::DataLossError(draft.string() + " does not hold the key that was written to it");
  }
  return WriteUnsynced(drafts.Path(kPublicFile), PublicFile::Text(pair.public_key, pem), old);
}

}  // namespace

absl::StatusOr<size_t> Rekey(const fs::path& directory, const Passphrase& old,
                             const Passphrase& fresh) {
  // Files with a salt each may take minutes to open, and the lock would hold up a `key disable`.
  absl::StatusOr<KeyDirectory> opened = KeyDirectory::Load(directory, {old});
  const Passphrase* current = &old;
  if (absl::IsPermissionDenied(opened.status()) || absl::IsUnauthenticated(opened.status())) {
    auto again = KeyDirectory::Load(directory, {fresh});
    if (again.ok()) std::tie(opened, current) = std::pair(std::move(again), &fresh);
  }
  SIGMILL_RETURN_IF_ERROR(opened.status());
  SIGMILL_ASSIGN_OR_RETURN(const Descriptor lock, LockDirectory(directory));
  SIGMILL_ASSIGN_OR_RETURN(
      const KeyDirectory now,
      KeyDirectory::Load(directory, {.passphrase = *current, .previous = &*opened}));

  const fs::path drafts = directory / (std::string(kDraftPrefix) + "rekey");
  if (mkdir(drafts.c_str(), 0700) != 0) return FileError("create", drafts);
  const absl::Cleanup remover = [&] {
    std::error_code ignored;
    fs::remove_all(drafts, ignored);
  };
  size_t written = 0;
  for (const auto& [name, key] : now.keys()) {
    for (const auto& [number, version] : key.versions) {
      if (version.marks.destroyed) continue;
      SIGMILL_RETURN_IF_ERROR(WriteDrafts(*version.pair, fresh,
                                          directory / FileName(name, number, kKeyFile),
                                          {drafts, name, number}));
      ++written;
    }
  }
  if (written == 0) return absl::NotFoundError("there is no key in " + directory.string());
  SIGMILL_RETURN_IF_ERROR(TakeOwnerAndMode(directory, drafts));
  if (syncfs(lock.get()) != 0) return FileError("sync", drafts);

  if (rename(drafts.c_str(), (directory / kRekeyFolder).c_str()) != 0) {
    return FileError("move", drafts);
  }
  absl::Status finished = SyncDirectory(directory);
  if (finished.ok()) finished = FinishRekey(directory);
  SIGMILL_RETURN_IF_ERROR(At("the new passphrase counts, but old files are left", finished));
  return written;
}

}  // namespace sigmill::keys
