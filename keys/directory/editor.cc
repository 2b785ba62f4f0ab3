#include "keys/directory/editor.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/directory/layout.h"
#include "keys/files.h"

namespace sigmill::keys {

namespace fs = std::filesystem;

absl::StatusOr<KeyEditor> KeyEditor::Open(const fs::path& directory, std::string name,
                                          Passphrase passphrase, bool create, Timeout timeout) {
  SIGMILL_RETURN_IF_ERROR(CheckKeyName(name));
  if (create) SIGMILL_RETURN_IF_ERROR(CreateDirectory(directory));
  KeyEditor editor;
  // Deriving keys from the passphrase takes long, and under the lock it would hold up a disable.
  const KeyDirectory::Options reading = {passphrase, name, KeyDirectory::Tolerate::kAll};
  if (!passphrase.empty()) KeyDirectory::Load(directory, reading).IgnoreError();
  SIGMILL_ASSIGN_OR_RETURN(editor.lock_, LockDirectory(directory, timeout));
  SIGMILL_ASSIGN_OR_RETURN(editor.found_, KeyDirectory::Load(directory, reading));
  editor.directory_ = directory;
  editor.name_ = std::move(name);
  editor.passphrase_ = std::move(passphrase);
  return editor;
}

absl::StatusOr<KeySummary> KeyEditor::Summary() const {
  SIGMILL_ASSIGN_OR_RETURN(
      const KeyDirectory now,
      KeyDirectory::Load(directory_, {passphrase_, name_, KeyDirectory::Tolerate::kAll, &found_}));
  return KeySummary::Of(now, name_);
}

absl::Status KeyEditor::AsItStands(const absl::Status& failure) const {
  if (failure.ok()) return failure;
  const KeySummary before = KeySummary::Of(found_, name_).value_or(KeySummary());
  std::string changes;
  for (const KeySummary::Version& now : Summary().value_or(KeySummary()).versions) {
    const auto was = std::ranges::find(before.versions, now.number, &KeySummary::Version::number);
    if (was != before.versions.end() && was->state == now.state && was->destroyed == now.destroyed)
      continue;
    absl::StrAppend(&changes, "version ", now.number, " is now ",
                    now.destroyed ? "destroyed" : now.state, ", ");
  }
  if (changes.empty()) return failure;
  return absl::FailedPreconditionError(absl::StrCat(
      changes, "but the change is unfinished, or not yet safe on the disk: ", failure.message()));
}

void KeyEditor::Afterwards(const absl::Status& marked) {
  if (marked.ok()) return;
  left_undone_ = absl::StrCat(marked.message(), "; the next change to the key makes up for that");
}

std::optional<uint32_t> KeyEditor::FindRequest() const {
  if (request_.empty() || !key().ok()) return std::nullopt;
  for (const uint32_t version : (*key())->numbers()) {
    const Creation creation = Creation::Read(Files(version).Path(kCreationFile));
    if (std::ranges::count(creation.requests, request_) > 0) return version;
  }
  return std::nullopt;
}

absl::Status KeyEditor::Record(uint32_t version, Creation creation) const {
  if (!request_.empty()) creation.requests.push_back(request_);
  return creation.Write(Files(version).Path(kCreationFile));
}

// One that was itself disabled has been given up.
const KeyVersion* KeyEditor::Staged(const Key& key) {
  if (!key.versions.contains(key.latest_number())) return nullptr;
  const KeyVersion& latest = key.versions.rbegin()->second;
  return latest.marks.staged && !latest.marks.disabled ? &latest : nullptr;
}

// An older release, or a writer that was killed, has left versions without the mark. A key with
// only its first version needs none, since no other could take over.
absl::Status KeyEditor::MarkAsMade() {
  if (!key().ok()) return absl::OkStatus();
  for (const auto& [number, version] : (*key())->versions) {
    if (number > 1) SIGMILL_RETURN_IF_ERROR(Files(number).Mark(kMadeMark));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<fs::path>> KeyEditor::AnEncryptedFile() const {
  SIGMILL_ASSIGN_OR_RETURN(const auto files, ListKeyFiles(directory_));
  for (const auto& [name, versions] : files) {
    for (const uint32_t version : versions) {
      const fs::path file = directory_ / FileName(name, version, kKeyFile);
      std::error_code ignored;
      if (!fs::is_regular_file(file, ignored)) continue;
      if (HashOfEncryptedKey(ReadSmallFile(file).value_or(SecretBytes()))) return file;
    }
  }
  return std::nullopt;
}

// A server has one passphrase, so a key under another would keep it from starting.
absl::Status KeyEditor::CheckPassphrase() const {
  SIGMILL_ASSIGN_OR_RETURN(const std::optional<fs::path> file, AnEncryptedFile());
  return file ? LoadPrivateKey(*file, {passphrase_}).status() : absl::OkStatus();
}

absl::Status KeyEditor::Store(uint32_t version, const KeyPair& pair, bool stage,
                              const std::string& object_id) {
  if (!passphrase_.empty()) SIGMILL_RETURN_IF_ERROR(CheckPassphrase());
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes pem,
                           EncodePrivateKey(pair, BestForm(pair), Format::kPem, passphrase_));
  SIGMILL_RETURN_IF_ERROR(WriteFormat(directory_));
  // These two first, so that a version is never seen without them. A writer that was killed may
  // have left either.
  SIGMILL_RETURN_IF_ERROR(Record(version, {absl::Now(), object_id}));
  SIGMILL_RETURN_IF_ERROR(Files(version).Mark(kStagedMark, stage));
  SIGMILL_RETURN_IF_ERROR(MarkAsMade());
  SIGMILL_RETURN_IF_ERROR(Files(version).Store(pair.public_key, pem));
  if (version > 1) Afterwards(Files(version).Mark(kMadeMark));
  return absl::OkStatus();
}

absl::Status KeyEditor::Create(const KeyPair& pair, const std::string& object_id) {
  if (!key().ok()) return Store(1, pair, false, object_id);
  return absl::AlreadyExistsError(absl::StrCat("there is a key named ", Quoted(name_), " in ",
                                               directory_.string(),
                                               " already; `key rotate` adds a version"));
}

absl::StatusOr<std::optional<Algorithm>> KeyEditor::CurrentAlgorithm() const {
  SIGMILL_ASSIGN_OR_RETURN(const Key* const found, key());
  const KeyVersion* stored = nullptr;
  for (const auto& [number, version] : found->versions) {
    if (!version.marks.destroyed && (stored == nullptr || stored != found->current()))
      stored = &version;
  }
  if (stored != nullptr && stored->pair == nullptr) {
    SIGMILL_RETURN_IF_ERROR(
        LoadPrivateKey(Files(stored->version).Path(kKeyFile), {passphrase_}).status());
  }
  if (found->gone.contains(found->current_number())) return std::nullopt;
  const KeyVersion* const current = found->current() != nullptr ? found->current() : stored;
  if (current == nullptr || current->public_key == nullptr) return std::nullopt;
  return current->public_key->algorithm;
}

absl::StatusOr<uint32_t> KeyEditor::Rotate(const KeyPair& pair, bool stage) {
  SIGMILL_ASSIGN_OR_RETURN(const Key* const found, key());
  if (const KeyVersion* const staged = Staged(*found)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "version ", staged->version, " is staged; use `key rotate --activate`, or disable it"));
  }
  const uint32_t latest = found->latest_number();
  SIGMILL_RETURN_IF_ERROR(CurrentAlgorithm().status());
  if (latest == UINT32_MAX) return absl::OutOfRangeError("the key has no version left");
  SIGMILL_RETURN_IF_ERROR(Store(latest + 1, pair, stage));
  return latest + 1;
}

absl::StatusOr<uint32_t> KeyEditor::Activate() {
  SIGMILL_ASSIGN_OR_RETURN(const Key* const found, key());
  const KeyVersion* const staged = Staged(*found);
  if (staged == nullptr) {
    return absl::FailedPreconditionError("key " + Quoted(name_) + " has no staged version");
  }
  SIGMILL_RETURN_IF_ERROR(MarkAsMade());
  if (!request_.empty()) {
    SIGMILL_RETURN_IF_ERROR(
        Record(staged->version, Creation::Read(Files(staged->version).Path(kCreationFile))));
  }
  SIGMILL_RETURN_IF_ERROR(Files(staged->version).Mark(kStagedMark, false));
  return staged->version;
}

absl::Status KeyEditor::SetDisabled(uint32_t version, bool disabled) {
  SIGMILL_ASSIGN_OR_RETURN(const Key* const found, key());
  if (version != kAllVersions) {
    SIGMILL_RETURN_IF_ERROR(found_.Find(name_, version, Use::kInspect).status());
  }
  SIGMILL_RETURN_IF_ERROR(disabled ? Files(version).Disable(absl::Now())
                                   : Files(version).Enable(version == found->current_number()));
  Afterwards(MarkAsMade());
  return absl::OkStatus();
}

absl::Status KeyEditor::Retire(uint32_t version) {
  SIGMILL_ASSIGN_OR_RETURN(const Key* const found, key());
  if (version == kAllVersions) return absl::InvalidArgumentError("name the version to retire");
  SIGMILL_ASSIGN_OR_RETURN(const KeyVersion* const old, found_.Find(name_, version, Use::kInspect));
  if (old->marks.staged) {
    return absl::FailedPreconditionError(absl::StrCat(
        VersionName(name_, version), " is staged, so it has signed nothing; disable it"));
  }
  SIGMILL_RETURN_IF_ERROR(Files(version).Retire(version == found->current_number(), absl::Now()));
  Afterwards(MarkAsMade());
  return absl::OkStatus();
}

absl::Status KeyEditor::CheckDestroyable(const Key& key, uint32_t version) const {
  if (key.gone.contains(version)) return absl::OkStatus();
  SIGMILL_ASSIGN_OR_RETURN(const KeyVersion* const doomed,
                           found_.Find(name_, version, Use::kInspect));
  if (!doomed->disabled && !doomed->marks.retired) {
    return absl::FailedPreconditionError(
        absl::StrCat(VersionName(name_, version),
                     " is in use; retire or disable it first, and see that nothing misses it"));
  }
  if (doomed->marks.retired && doomed->public_key == nullptr) {
    return At("its public key is to be kept",
              LoadPrivateKey(Files(version).Path(kKeyFile), {passphrase_}).status());
  }
  const fs::path file = Files(version).Path(kKeyFile);
  if (std::error_code ignored; fs::is_symlink(file, ignored) && fs::exists(file, ignored)) {
    return absl::FailedPreconditionError(file.string() +
                                         " is a link; first remove the file that it leads to");
  }
  return absl::OkStatus();
}

absl::Status KeyEditor::Destroy(uint32_t version) {
  SIGMILL_ASSIGN_OR_RETURN(const Key* const found, key());
  const std::set<uint32_t> doomed = version == kAllVersions ? found->numbers() : std::set{version};
  for (const uint32_t number : doomed) SIGMILL_RETURN_IF_ERROR(CheckDestroyable(*found, number));
  SIGMILL_RETURN_IF_ERROR(MarkAsMade());
  for (const uint32_t number : doomed) {
    const auto gone = found->gone.find(number);
    const auto& kept =
        gone != found->gone.end() ? gone->second.public_key : found->versions.at(number).public_key;
    SIGMILL_RETURN_IF_ERROR(Files(number).Destroy(kept.get()));
  }
  return absl::OkStatus();
}

}  // namespace sigmill::keys
