#include "keys/directory/directory.h"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/cause.h"
#include "base/descriptor.h"
#include "base/resources.h"
#include "base/status.h"
#include "base/text.h"
#include "base/thread_name.h"
#include "keys/directory/creation.h"
#include "keys/directory/layout.h"
#include "keys/files.h"
#include "keys/formats/certificates.h"

namespace sigmill::keys {
namespace {

namespace fs = std::filesystem;
using Tolerate = KeyDirectory::Tolerate;

absl::StatusOr<bool> Has(const fs::path& directory, const std::string& name, uint32_t version,
                         const char* extension) {
  const fs::path file = directory / FileName(name, version, extension);
  struct stat unused;
  if (lstat(file.c_str(), &unused) == 0) return true;
  if (errno == ENOENT) return false;
  return FileError("read", file);
}

absl::StatusOr<std::optional<GoneVersion>> IfGone(const fs::path& directory,
                                                  const std::string& name, uint32_t version) {
  GoneVersion gone;
  SIGMILL_ASSIGN_OR_RETURN(const bool there, Has(directory, name, version, kKeyFile));
  SIGMILL_ASSIGN_OR_RETURN(gone.destroyed, Has(directory, name, version, kDestroyedMark));
  if (there && !gone.destroyed) return std::nullopt;
  SIGMILL_ASSIGN_OR_RETURN(gone.staged, Has(directory, name, version, kStagedMark));
  return gone;
}

absl::StatusOr<bool> IsDisabled(const fs::path& directory, const KeyVersion& key) {
  SIGMILL_ASSIGN_OR_RETURN(const bool all, Has(directory, key.name, kAllVersions, kDisabledMark));
  return all ? true : Has(directory, key.name, key.version, kDisabledMark);
}

absl::Status ReadPair(const fs::path& path, const KeyDirectory::Options& options, KeyVersion& key) {
  std::error_code ignored;
  if (fs::is_other(path, ignored)) {  // a pipe would block
    return absl::InvalidArgumentError(path.string() + " is not a file");
  }
  // A file may move out of that folder at any time, but never into it.
  auto read = ReadSmallFile(path.parent_path() / kRekeyFolder / path.filename());
  if (absl::IsNotFound(read.status())) read = ReadSmallFile(path);
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes contents, std::move(read));
  key.file_hash = Sha256(contents);
  key.exposed = IsWorldReadable(path);
  if (options.previous != nullptr) {
    const auto known = options.previous->Find(key.name, key.version, Use::kInspect);
    if (known.ok() && (*known)->file_hash == key.file_hash) {
      key.pair = (*known)->pair;
      key.encrypted = (*known)->encrypted;
      return absl::OkStatus();
    }
  }
  const absl::StatusOr<PrivateKey> parsed = ParsePrivateKey(contents, {options.passphrase});
  key.encrypted = !parsed.ok() || parsed->was_encrypted;
  if (options.encrypted_only && !key.encrypted) {
    return absl::FailedPreconditionError(path.string() +
                                         " is not encrypted, which require_encrypted_keys forbids");
  }
  if (parsed.ok()) key.pair = parsed->pair;
  if (options.tolerate == Tolerate::kLocked && absl::IsUnauthenticated(parsed.status())) {
    return absl::OkStatus();
  }
  return At(path.string(), parsed.status());
}

absl::StatusOr<std::string> ReadCertificate(const fs::path& path, const PublicKey& key) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return "";
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes contents, ReadSmallFile(path));
  absl::StatusOr<std::string> certificate = CertificateOf(key, contents);
  SIGMILL_RETURN_IF_ERROR(At(path.string(), certificate.status()));
  return certificate;
}

// A writer makes a new version's mark before its file, so the marks are looked at after the file.
absl::Status Read(const fs::path& directory, const KeyDirectory::Options& options,
                  KeyVersion& key) {
  const absl::Status read =
      ReadPair(directory / FileName(key.name, key.version, kKeyFile), options, key);
  if (options.tolerate != Tolerate::kAll) SIGMILL_RETURN_IF_ERROR(read);
  SIGMILL_ASSIGN_OR_RETURN(key.staged, Has(directory, key.name, key.version, kStagedMark));
  SIGMILL_ASSIGN_OR_RETURN(key.disabled, IsDisabled(directory, key));
  Creation creation = Creation::Read(directory / FileName(key.name, key.version, kCreationFile));
  key.created = creation.time;
  key.object_id = std::move(creation.object_id);
  if (key.pair != nullptr) {
    key.certificate = ReadCertificate(directory / FileName(key.name, key.version, kCertificateFile),
                                      key.pair->public_key);
  }
  return absl::OkStatus();
}

// A version of which the directory has some trace.
struct Listed {
  KeyVersion key;
  std::optional<GoneVersion> gone;
  absl::Status status;
};

absl::Status ReadUnlessGone(const fs::path& directory, const KeyDirectory::Options& options,
                            Listed& listed) {
  if (options.stop.stop_requested()) return absl::CancelledError("it was stopped");
  SIGMILL_ASSIGN_OR_RETURN(listed.gone, IfGone(directory, listed.key.name, listed.key.version));
  return listed.gone ? absl::OkStatus() : Read(directory, options, listed.key);
}

}  // namespace

uint32_t Key::current_number() const {
  const auto highest = [](const auto& all) {
    const auto found =
        std::find_if(all.rbegin(), all.rend(), [](const auto& one) { return !one.second.staged; });
    return found != all.rend() ? found->first : 0;
  };
  return std::max(highest(versions), highest(gone));
}

const KeyVersion* Key::current() const {
  const auto found = versions.find(current_number());
  return found != versions.end() ? &found->second : nullptr;
}

uint32_t Key::latest_number() const {
  const auto last = [](const auto& all) { return all.empty() ? 0 : all.rbegin()->first; };
  return std::max(last(versions), last(gone));
}

std::set<uint32_t> Key::numbers() const {
  std::set<uint32_t> all;
  for (const auto& [number, version] : versions) all.insert(number);
  for (const auto& [number, version] : gone) all.insert(number);
  return all;
}

std::vector<uint32_t> Key::enabled() const {
  std::vector<uint32_t> numbers;
  for (const auto& [number, version] : versions) {
    if (!version.disabled) numbers.push_back(number);
  }
  return numbers;
}

PublicKeys Key::public_keys() const {
  PublicKeys keys;
  for (const auto& [number, version] : versions) {
    if (!version.disabled) keys.emplace_back(version.pair, &version.pair->public_key);
  }
  return keys;
}

const char* Key::StateOf(const KeyVersion& version) const {
  if (version.disabled) return "disabled";
  if (version.staged) return "staged";
  return &version == current() ? "current" : "enabled";
}

absl::StatusOr<KeyDirectory> KeyDirectory::Load(const fs::path& directory, const Options& options) {
  SIGMILL_ASSIGN_OR_RETURN(const auto files, ListKeyFiles(directory));
  std::vector<Listed> all;
  for (const auto& [name, versions] : files) {
    if (!options.only.empty() && name != options.only) continue;
    for (const uint32_t version : versions) {
      KeyVersion& key = all.emplace_back().key;
      key.name = name;
      key.version = version;
    }
  }

  // Each salt of an encrypted key takes a tenth of a second or more, on purpose.
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> readers;
  while (readers.size() < std::min<size_t>(UsableCores(), 16)) {
    readers.emplace_back([&] {
      NameThisThread("key-reader");
      for (size_t i = next++; i < all.size(); i = next++) {
        all[i].status = ReadUnlessGone(directory, options, all[i]);
        if (!all[i].status.ok()) next = all.size();
      }
    });
  }
  readers.clear();

  KeyDirectory loaded;
  for (auto& [key, gone, status] : all) {
    SIGMILL_RETURN_IF_ERROR(status);
    Key& whole = loaded.keys_[key.name];
    const uint32_t number = key.version;
    if (gone) {
      whole.gone[number] = *gone;
    } else {
      whole.versions[number] = std::move(key);
    }
  }
  if (options.previous != nullptr) loaded.Remember(*options.previous);
  return loaded;
}

// For versions that have gone without a trace. A key that has gone as a whole is forgotten.
void KeyDirectory::Remember(const KeyDirectory& previous) {
  for (auto& [name, key] : keys_) {
    const auto before = previous.keys_.find(name);
    if (before == previous.keys_.end()) continue;
    std::map<uint32_t, GoneVersion> known = before->second.gone;
    for (const auto& [number, version] : before->second.versions) known[number] = {version.staged};
    for (const auto& [number, gone] : known) {
      if (!key.versions.contains(number)) key.gone.emplace(number, gone);
    }
  }
}

void KeyDirectory::Adopt(const std::string& name, const KeyDirectory& other) {
  keys_.erase(name);
  if (const auto key = other.keys_.find(name); key != other.keys_.end()) keys_.insert(*key);
}

bool KeyDirectory::ApplyDisabledMarks(const fs::path& directory) {
  bool changed = false;
  for (auto& [name, key] : keys_) {
    for (auto& [number, version] : key.versions) {
      if (version.disabled || !IsDisabled(directory, version).value_or(false)) continue;
      version.disabled = changed = true;
    }
  }
  return changed;
}

absl::StatusOr<const Key*> KeyDirectory::Find(const std::string& name) const {
  const auto key = keys_.find(name);
  if (key == keys_.end()) return absl::NotFoundError("there is no key named " + Quoted(name));
  return &key->second;
}

absl::StatusOr<const KeyVersion*> KeyDirectory::Find(const std::string& name, uint32_t version,
                                                     Use use) const {
  SIGMILL_ASSIGN_OR_RETURN(const Key* const key, Find(name));
  if (version == 0) version = key->current_number();
  if (version == 0) {
    return absl::FailedPreconditionError("key " + Quoted(name) + " has only staged versions");
  }
  if (const auto gone = key->gone.find(version); gone != key->gone.end()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "version ", version, " of key ", Quoted(name), " is ", gone->second.state(),
        version == key->current_number() ? ", and no older one takes over; rotate the key" : ""));
  }
  if (!key->versions.contains(version)) {
    return absl::NotFoundError(absl::StrCat("key ", Quoted(name), " has no version ", version,
                                            "; its latest is ", key->latest_number()));
  }
  const KeyVersion* const found = &key->versions.at(version);
  if ((found->disabled && use != Use::kInspect) || (found->staged && use == Use::kSign)) {
    return ErrorWithCause(found->disabled ? Cause::kKeyDisabled : Cause::kKeyUnusable,
                          absl::StrCat("version ", found->version, " of key ", Quoted(name), " is ",
                                       key->StateOf(*found)));
  }
  return found;
}

}  // namespace sigmill::keys
