#include "keys/directory/directory.h"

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

absl::Status OpenPair(const fs::path& path, Bytes contents, const KeyDirectory::Options& options,
                      KeyVersion& key) {
  if (options.previous != nullptr) {
    const auto known = options.previous->Find(key.name, key.version, Use::kInspect);
    if (known.ok() && (*known)->file_hash == key.file_hash) {
      key.pair = (*known)->pair;
      key.encrypted = (*known)->encrypted;
      if (key.pair != nullptr) key.kid = (*known)->kid;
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

absl::Status ReadPair(const VersionFiles& files, const KeyDirectory::Options& options,
                      KeyVersion& key) {
  const fs::path path = files.Path(kKeyFile);
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes contents, files.Read(kKeyFile));
  key.file_hash = Sha256(contents);
  key.exposed = IsWorldReadable(path);
  const absl::Status opened = OpenPair(path, contents, options, key);
  if (key.pair != nullptr) key.public_key = {key.pair, &key.pair->public_key};
  SIGMILL_ASSIGN_OR_RETURN(const PublicFile kept, files.ReadPublic());
  if (key.pair == nullptr) {
    if (kept.IsFor(contents)) key.public_key = kept.key;
  } else if (kept.key != nullptr && kept.key->bytes != key.public_key->bytes) {
    return absl::FailedPreconditionError(
        absl::StrCat(files.Path(kPublicFile).string(), " is not the public key of ", path.string(),
                     "; find out who has been given it, and then remove it and run `key rekey`"));
  }
  return opened;
}

absl::StatusOr<std::string> ReadCertificate(const fs::path& path, const PublicKey& key) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return "";
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes contents, ReadSmallFile(path));
  absl::StatusOr<std::string> certificate = CertificateOf(key, contents);
  SIGMILL_RETURN_IF_ERROR(At(path.string(), certificate.status()));
  return certificate;
}

// A version of which the directory has some trace.
struct Listed {
  KeyVersion key;
  bool gone = false;
  absl::Status status;
};

// A writer makes a new version's marks before its file, so they are looked at after the file.
absl::Status Read(const fs::path& directory, const KeyDirectory::Options& options, Listed& listed) {
  if (options.stop.stop_requested()) return absl::CancelledError("it was stopped");
  KeyVersion& key = listed.key;
  const VersionFiles files(directory, key.name, key.version);
  SIGMILL_ASSIGN_OR_RETURN(const bool there, files.Has(kKeyFile));
  absl::Status read = there ? ReadPair(files, options, key) : absl::OkStatus();
  SIGMILL_ASSIGN_OR_RETURN(key.marks, files.ReadMarks());
  if (!there || key.marks.destroyed) {
    const absl::StatusOr<PublicFile> kept = files.ReadPublic();
    const bool verifies = key.marks.destroyed && key.marks.retired;
    key = {.name = key.name,
           .version = key.version,
           .marks = key.marks,
           .pair = nullptr,
           .public_key = kept.value_or(PublicFile()).key};
    read = verifies ? kept.status() : absl::OkStatus();
    listed.gone = !verifies || key.public_key == nullptr;
  }
  if (options.tolerate != Tolerate::kAll) SIGMILL_RETURN_IF_ERROR(read);
  if (listed.gone) return absl::OkStatus();
  Creation creation = Creation::Read(files.Path(kCreationFile));
  key.created = creation.time;
  key.object_id = std::move(creation.object_id);
  if (key.public_key == nullptr) return absl::OkStatus();
  if (key.kid.empty()) key.kid = Thumbprint(*key.public_key);
  key.certificate = ReadCertificate(files.Path(kCertificateFile), *key.public_key);
  return absl::OkStatus();
}

// Adds what the files' marks forbid. Returns whether that is anything.
bool Revoke(const VersionFiles& files, Marks& marks) {
  const Marks before = marks;
  const Marks now = files.ReadMarks().value_or(Marks());
  if (now.disabled && !marks.disabled) {
    marks.disabled = true;
    marks.enabled_at = now.enabled_at;
  }
  marks.retired = marks.retired || now.retired;
  return marks != before;
}

}  // namespace

uint32_t Key::current_number() const {
  const auto highest = [](const auto& all) {
    const auto found = std::find_if(all.rbegin(), all.rend(),
                                    [](const auto& one) { return !one.second.marks.staged; });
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
    if (!version.disabled) keys.push_back(version.public_key);
  }
  return keys;
}

const char* Key::StateOf(const KeyVersion& version) const {
  if (version.disabled) return "disabled";
  if (version.marks.retired) return "retired";
  if (version.marks.staged) return "staged";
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
        all[i].status = Read(directory, options, all[i]);
        if (!all[i].status.ok()) next = all.size();
      }
    });
  }
  readers.clear();

  KeyDirectory loaded;
  for (auto& [key, gone, status] : all) {
    SIGMILL_RETURN_IF_ERROR(status);
    const auto [entry, first] = loaded.keys_.try_emplace(key.name);
    Key& whole = entry->second;
    if (first) {
      SIGMILL_ASSIGN_OR_RETURN(whole.marks,
                               VersionFiles(directory, key.name, kAllVersions).ReadMarks());
    }
    key.disabled = key.marks.disabled || whole.marks.disabled;
    const uint32_t number = key.version;
    if (gone) {
      whole.gone[number] = {key.marks, key.public_key};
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
    for (const auto& [number, version] : before->second.versions) known[number] = {version.marks};
    for (const auto& [number, gone] : known) {
      if (!key.versions.contains(number)) key.gone.emplace(number, gone);
    }
  }
}

void KeyDirectory::Adopt(const std::string& name, const KeyDirectory& other) {
  keys_.erase(name);
  if (const auto key = other.keys_.find(name); key != other.keys_.end()) keys_.insert(*key);
}

bool KeyDirectory::ApplyRevocations(const fs::path& directory) {
  bool changed = false;
  for (auto& [name, key] : keys_) {
    changed |= Revoke({directory, name, kAllVersions}, key.marks);
    for (auto& [number, version] : key.versions) {
      changed |= Revoke({directory, name, number}, version.marks);
      version.disabled |= version.marks.disabled || key.marks.disabled;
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
        VersionName(name, version), " is ", gone->second.state(),
        version == key->current_number() ? ", and no older one takes over; rotate the key" : ""));
  }
  if (!key->versions.contains(version)) {
    return ErrorWithCause(Cause::kUnknownVersion,
                          absl::StrCat("key ", Quoted(name), " has no version ", version,
                                       "; its latest is ", key->latest_number()));
  }
  const KeyVersion* const found = &key->versions.at(version);
  if ((found->disabled && use != Use::kInspect) || (!found->signs() && use == Use::kSign)) {
    return ErrorWithCause(
        found->disabled ? Cause::kKeyDisabled : Cause::kKeyUnusable,
        absl::StrCat(VersionName(name, found->version), " is ", key->StateOf(*found)));
  }
  return found;
}

}  // namespace sigmill::keys
