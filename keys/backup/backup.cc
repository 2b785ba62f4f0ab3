#include "keys/backup/backup.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/directory/directory.h"
#include "keys/directory/lock.h"
#include "keys/files.h"

namespace sigmill::keys {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::string> ReadIfThere(const VersionFiles& files, const char* extension) {
  const absl::StatusOr<SecretBytes> contents = files.Read(extension);
  if (absl::IsNotFound(contents.status())) return "";
  SIGMILL_RETURN_IF_ERROR(contents.status());
  return std::string(AsText(*contents));
}

// `opened` is an earlier reading, made without the lock since opening files may take minutes.
absl::StatusOr<SavedKeys> Snapshot(const fs::path& directory, const Passphrase& passphrase,
                                   const KeyDirectory& opened) {
  SIGMILL_ASSIGN_OR_RETURN(
      const KeyDirectory now,
      KeyDirectory::Load(directory, {.passphrase = passphrase, .previous = &opened}));
  SavedKeys keys;
  for (const auto& [name, key] : now.keys()) {
    SavedKey& versions = keys[name];
    for (const auto& [number, gone] : key.gone)
      versions[number] = {gone.marks, false, gone.public_key};
    for (const auto& [number, version] : key.versions) {
      versions[number] = {version.marks, version.encrypted, version.public_key, version.pair};
    }
    for (auto& [number, saved] : versions) {
      const VersionFiles files(directory, name, number);
      SIGMILL_ASSIGN_OR_RETURN(saved.creation, ReadIfThere(files, kCreationFile));
      SIGMILL_ASSIGN_OR_RETURN(saved.certificate, ReadIfThere(files, kCertificateFile));
    }
    versions[kAllVersions] = {key.marks};
  }
  return keys;
}

bool AnyIsEncrypted(const SavedKeys& keys) {
  return std::ranges::any_of(keys, [](const auto& key) {
    return std::ranges::any_of(key.second, [](const auto& each) { return each.second.encrypted; });
  });
}

const SavedVersion* Find(const SavedKeys& keys, const std::string& name, uint32_t number) {
  return keys.contains(name) && keys.at(name).contains(number) ? &keys.at(name).at(number)
                                                               : nullptr;
}

absl::Status CheckSamePairs(const SavedKeys& keys, const SavedKeys& present) {
  std::vector<std::string> others;
  for (const auto& [name, versions] : keys) {
    for (const auto& [number, saved] : versions) {
      const SavedVersion* const here = Find(present, name, number);
      if (here != nullptr && here->public_key != nullptr && saved.public_key != nullptr &&
          here->public_key->bytes != saved.public_key->bytes) {
        others.push_back(VersionName(name, number));
      }
    }
  }
  if (others.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "nothing is restored, since the directory and the backup have different key pairs as " +
      absl::StrJoin(others, ", ") +
      "; restore into a new directory, and compare the two with `key list`");
}

// One version's merge. Whatever restricts it is written before its private key.
class Merge {
 public:
  Merge(VersionFiles files, const SavedVersion& saved, const SavedVersion* here)
      : files_(std::move(files)),
        saved_(saved),
        is_new_(here == nullptr),
        here_(here != nullptr ? *here : SavedVersion()) {}

  // An activation is never undone either.
  [[nodiscard]] bool staged() const {
    return saved_.marks.staged && (is_new_ || here_.marks.staged);
  }

  absl::Status Restrict(bool current) {
    if (is_new_ && !saved_.marks.retired)
      SIGMILL_RETURN_IF_ERROR(files_.Mark(kStagedMark, staged()));
    if (saved_.marks.retired && !here_.marks.destroyed) {
      SIGMILL_RETURN_IF_ERROR(files_.Retire(current, saved_.marks.retired_at));
      if (!here_.marks.retired) changes_.emplace_back("retired");
    }
    if ((saved_.marks.disabled || doubtful()) && !here_.marks.disabled) {
      SIGMILL_RETURN_IF_ERROR(files_.Disable(saved_.marks.disabled_at));
      changes_.emplace_back(
          doubtful() ? "disabled, since the backup has a destroyed version of that number"
                     : "disabled");
    }
    if (saved_.marks.enabled_at <= here_.marks.enabled_at) return absl::OkStatus();
    return files_.NoteEnabled(saved_.marks.enabled_at);
  }

  absl::Status Fill(uint32_t number, const Passphrase& passphrase) {
    if (here_.marks.staged && !staged() && !saved_.marks.retired) {
      SIGMILL_RETURN_IF_ERROR(files_.Mark(kStagedMark, false));
      changes_.emplace_back("activated");
    }
    SIGMILL_RETURN_IF_ERROR(FillIn(kCreationFile, saved_.creation, here_.creation));
    SIGMILL_RETURN_IF_ERROR(FillIn(kCertificateFile, saved_.certificate, here_.certificate));
    if (here_.marks.destroyed) return absl::OkStatus();
    if (saved_.marks.destroyed && !doubtful()) {
      changes_.emplace_back("destroyed");
      SIGMILL_RETURN_IF_ERROR(
          files_.Destroy((saved_.public_key != nullptr ? saved_ : here_).public_key.get()));
    } else if (saved_.pair != nullptr && here_.pair == nullptr) {
      SIGMILL_ASSIGN_OR_RETURN(
          const SecretBytes pem,
          EncodePrivateKey(*saved_.pair, BestForm(*saved_.pair), Format::kPem, passphrase));
      SIGMILL_RETURN_IF_ERROR(files_.Store(*saved_.public_key, pem));
      changes_.emplace(changes_.begin(), staged() ? "restored, staged" : "restored");
    } else if (is_new_) {
      changes_.emplace_back("missing, as it was");
    }
    return number > 1 || (saved_.pair == nullptr && !saved_.marks.destroyed)
               ? files_.Mark(kMadeMark)
               : absl::OkStatus();
  }

  [[nodiscard]] const std::vector<std::string>& changes() const { return changes_; }

 private:
  // A private key is destroyed here only if it is known to be the one that was destroyed there.
  [[nodiscard]] bool doubtful() const {
    return saved_.marks.destroyed && here_.pair != nullptr && saved_.public_key == nullptr;
  }

  absl::Status FillIn(const char* extension, const std::string& saved, const std::string& here) {
    if (saved.empty() || !here.empty()) return absl::OkStatus();
    if (!is_new_)
      changes_.push_back("given its file " + files_.Path(extension).filename().string());
    return ReplaceFile(files_.Path(extension), AsBytes(saved));
  }

  const VersionFiles files_;
  const SavedVersion& saved_;
  const bool is_new_;
  const SavedVersion here_;
  std::vector<std::string> changes_;
};

// The key's own marks come first, and then its versions from the newest. So a run that is killed
// leaves no older version as the current one.
absl::Status RestoreKey(const std::string& name, const SavedKey& versions, const SavedKeys& present,
                        const fs::path& directory, const RestoreOptions& options) {
  uint32_t current = 0;
  for (const auto& [number, here] : present.contains(name) ? present.at(name) : SavedKey()) {
    if (!here.marks.staged) current = number;
  }
  std::vector<uint32_t> order;
  for (const auto& [number, saved] : versions) order.push_back(number);
  std::reverse(std::ranges::upper_bound(order, kAllVersions), order.end());
  for (const uint32_t number : order) {
    Merge merge({directory, name, number}, versions.at(number), Find(present, name, number));
    if (!merge.staged()) current = std::max(current, number);
    SIGMILL_RETURN_IF_ERROR(merge.Restrict(number == current));
    if (number != kAllVersions) SIGMILL_RETURN_IF_ERROR(merge.Fill(number, options.passphrase));
    if (merge.changes().empty()) continue;
    options.on_change(VersionName(name, number) + ": " + absl::StrJoin(merge.changes(), ", "));
  }
  return absl::OkStatus();
}

}  // namespace

// Not all who change a directory take its lock: Kubernetes swaps a mounted Secret without it.
absl::StatusOr<SavedKeys> SaveKeys(const fs::path& directory, const Passphrase& passphrase) {
  SIGMILL_ASSIGN_OR_RETURN(const KeyDirectory opened, KeyDirectory::Load(directory, {passphrase}));
  SIGMILL_ASSIGN_OR_RETURN(const Descriptor lock, LockDirectoryForReading(directory));
  SecretBytes last;
  for (int tries = 0; tries < 10; ++tries) {
    SIGMILL_ASSIGN_OR_RETURN(SavedKeys keys, Snapshot(directory, passphrase, opened));
    if (keys.empty()) return absl::NotFoundError("there is no key in " + directory.string());
    SIGMILL_ASSIGN_OR_RETURN(const SecretBytes contents, BackupContents(keys));
    if (std::exchange(last, contents) == contents) return keys;
  }
  return absl::UnavailableError(directory.string() + " keeps changing");
}

absl::Status RestoreKeys(const SavedKeys& keys, const fs::path& directory,
                         const RestoreOptions& options) {
  if (AnyIsEncrypted(keys) && options.passphrase.empty()) {
    return absl::UnauthenticatedError(
        "these keys were encrypted, so give the directory's passphrase too, with --passphrase-file "
        "or SIGMILL_PASSPHRASE");
  }
  SIGMILL_RETURN_IF_ERROR(CreateDirectory(directory));
  SIGMILL_ASSIGN_OR_RETURN(const KeyDirectory opened,
                           KeyDirectory::Load(directory, {options.passphrase}));
  SIGMILL_ASSIGN_OR_RETURN(const Descriptor lock, LockDirectory(directory));
  SIGMILL_ASSIGN_OR_RETURN(const SavedKeys present,
                           Snapshot(directory, options.passphrase, opened));
  SIGMILL_RETURN_IF_ERROR(CheckSamePairs(keys, present));
  RestoreOptions chosen = options;
  if (!options.encrypt && !AnyIsEncrypted(keys) && !AnyIsEncrypted(present)) chosen.passphrase = {};
  SIGMILL_RETURN_IF_ERROR(WriteFormat(directory));
  for (const auto& [name, versions] : keys) {
    SIGMILL_RETURN_IF_ERROR(At("the restore is unfinished, so run it again",
                               RestoreKey(name, versions, present, directory, chosen)));
  }
  return absl::OkStatus();
}

}  // namespace sigmill::keys
