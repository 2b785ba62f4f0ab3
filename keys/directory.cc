#include "keys/directory.h"

#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "keys/encoding.h"
#include "keys/files.h"

namespace sigmill::keys {
namespace {

namespace fs = std::filesystem;

constexpr char kFormatFile[] = "format";
constexpr char kFormat[] = "sigmill-keys 1";
constexpr size_t kMaxNameBytes = 64;

// These are also valid in a Kubernetes Secret, and in a metric's label.
bool IsKeyName(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameBytes && absl::ascii_isalnum(name[0]) &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
         });
}

std::string Quoted(const std::string& name) {
  return absl::StrCat("'", absl::CHexEscape(name.substr(0, 2 * kMaxNameBytes)), "'");
}

std::string FileName(const std::string& name, uint32_t version) {
  return absl::StrCat(name, ".v", version, ".pem");
}

std::optional<KeyVersion> ParseFileName(const fs::path& file) {
  KeyVersion key{file.stem().stem(), 0, nullptr};
  const std::string version = file.stem().extension();
  if (version.size() < 2 || !absl::SimpleAtoi(version.substr(2), &key.version)) return std::nullopt;
  if (key.version == 0 || !IsKeyName(key.name)) return std::nullopt;
  if (FileName(key.name, key.version) != file.filename()) return std::nullopt;
  return key;
}

// A directory that was put together by hand may lack the file.
absl::Status CheckFormat(const fs::path& directory) {
  const absl::StatusOr<SecretBytes> contents = ReadKeyFile(directory / kFormatFile);
  if (absl::IsNotFound(contents.status())) return absl::OkStatus();
  SIGMILL_RETURN_IF_ERROR(contents.status());
  const std::string text(AsText(*contents));
  if (absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF")) == kFormat) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      absl::StrCat((directory / kFormatFile).string(), ": it does not say '", kFormat,
                   "'; a newer Sigmill may have written this directory"));
}

// The key files, without their keys.
absl::StatusOr<std::vector<KeyVersion>> List(const fs::path& directory) {
  std::error_code error;
  std::vector<KeyVersion> files;
  for (fs::directory_iterator entry(directory, error); !error && entry != end(entry);
       entry.increment(error)) {
    if (auto key = ParseFileName(entry->path())) files.push_back(*std::move(key));
  }
  if (error) {
    return absl::ErrnoToStatus(error.value(),
                               "cannot read the key directory " + directory.string());
  }
  SIGMILL_RETURN_IF_ERROR(CheckFormat(directory));
  return files;
}

}  // namespace

absl::StatusOr<KeyDirectory> KeyDirectory::Load(const fs::path& directory,
                                                const std::string& only) {
  SIGMILL_ASSIGN_OR_RETURN(std::vector<KeyVersion> files, List(directory));
  KeyDirectory loaded;
  for (KeyVersion& key : files) {
    if (!only.empty() && key.name != only) continue;
    SIGMILL_ASSIGN_OR_RETURN(key.pair, LoadPrivateKey(directory / FileName(key.name, key.version)));
    loaded.keys_[key.name].emplace(key.version, key);
  }
  return loaded;
}

absl::Status KeyDirectory::Add(const fs::path& directory, const std::string& name,
                               const KeyPair& pair) {
  if (!IsKeyName(name)) {
    return absl::InvalidArgumentError(
        absl::StrCat(Quoted(name), " cannot name a key: use up to ", kMaxNameBytes,
                     " letters, digits, '-', '_' and '.', starting with a letter or digit"));
  }
  std::error_code error;
  if (fs::create_directories(directory, error))
    fs::permissions(directory, fs::perms::owner_all, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create " + directory.string());

  SIGMILL_ASSIGN_OR_RETURN(const std::vector<KeyVersion> files, List(directory));
  absl::Status status;
  if (!fs::exists(directory / kFormatFile, error)) {
    status = WriteNewFile(directory / kFormatFile, AsBytes(absl::StrCat(kFormat, "\n")));
    if (!absl::IsAlreadyExists(status)) SIGMILL_RETURN_IF_ERROR(status);
  }
  if (std::ranges::find(files, name, &KeyVersion::name) == files.end()) {
    status = WriteNewFile(directory / FileName(name, 1), PrivateKeyPem(pair));
    if (!absl::IsAlreadyExists(status)) return status;
  }
  return absl::AlreadyExistsError(
      absl::StrCat("there is a key named ", Quoted(name), " in ", directory.string(), " already"));
}

absl::StatusOr<const KeyVersion*> KeyDirectory::Find(const std::string& name,
                                                     uint32_t version) const {
  const auto key = keys_.find(name);
  if (key == keys_.end()) return absl::NotFoundError("there is no key named " + Quoted(name));
  const Versions& versions = key->second;
  const uint32_t current = versions.rbegin()->first;
  const auto found = versions.find(version == 0 ? current : version);
  if (found != versions.end()) return &found->second;
  return absl::NotFoundError(absl::StrCat("key ", Quoted(name), " has no version ", version,
                                          "; the current one is ", current));
}

}  // namespace sigmill::keys
