#include "keys/directory/layout.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/files.h"

namespace sigmill::keys {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameBytes = 64;

// What shows that a version has existed. The staged mark comes before its file, so it does not.
constexpr std::array kTraces = {kKeyFile, kMadeMark, kDisabledMark, kRetiredMark, kDestroyedMark};
constexpr std::array kOthers = {kStagedMark, kEnabledMark, kPublicFile, kCertificateFile};

}  // namespace

absl::Status CheckFormat(const fs::path& directory) {
  const absl::StatusOr<SecretBytes> contents = ReadSmallFile(directory / kFormatFile);
  if (absl::IsNotFound(contents.status())) return absl::OkStatus();
  SIGMILL_RETURN_IF_ERROR(contents.status());
  const std::string text(WithoutBom(AsText(*contents)));
  if (absl::StripAsciiWhitespace(text) == kFormat) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat((directory / kFormatFile).string(), ": it does not say '", kFormat,
                   "'; a newer Sigmill may have written this directory"));
}

absl::Status WriteFormat(const fs::path& directory) {
  if (std::error_code ignored; fs::exists(directory / kFormatFile, ignored))
    return absl::OkStatus();
  return WriteNewFile(directory / kFormatFile, AsBytes(absl::StrCat(kFormat, "\n")));
}

absl::Status CheckKeyName(const std::string& name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  if (!name.empty() && name.size() <= kMaxNameBytes && absl::ascii_isalnum(name[0]) &&
      std::ranges::all_of(name, allowed)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(name), " cannot name a key: use up to ", kMaxNameBytes,
                   " letters, digits, '-', '_' and '.', starting with a letter or digit"));
}

std::string FileName(const std::string& name, uint32_t version, const char* extension) {
  if (version == kAllVersions) return absl::StrCat(name, ".all.", extension);
  // So that it outlasts `rm NAME.vN.*` too.
  if (extension == std::string_view(kMadeMark))
    return absl::StrCat(name, ".n", version, ".", extension);
  return absl::StrCat(name, ".v", version, ".", extension);
}

std::string VersionName(const std::string& name, uint32_t version) {
  const std::string key = "key " + Quoted(name);
  return version == kAllVersions ? key : absl::StrCat("version ", version, " of ", key);
}

bool IsPartOfLayout(const fs::path& file) {
  const std::string name = file;
  const auto is = [&](const char* extension) { return name.ends_with(extension); };
  return name == kFormatFile || name == kRekeyFolder || std::ranges::any_of(kTraces, is) ||
         std::ranges::any_of(kOthers, is);
}

absl::StatusOr<std::map<std::string, std::set<uint32_t>>> ListKeyFiles(const fs::path& directory) {
  std::map<std::string, std::set<uint32_t>> keys;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); !error && entry != end(entry);
       entry.increment(error)) {
    const fs::path file = entry->path().filename();
    const std::string name = file.stem().stem();
    const std::string digits = file.stem().extension();
    uint32_t version = 0;
    const auto is = [&](const char* trace) { return FileName(name, version, trace) == file; };
    if (digits.size() > 2 && absl::SimpleAtoi(digits.substr(2), &version) && version != 0 &&
        CheckKeyName(name).ok() && std::ranges::any_of(kTraces, is)) {
      keys[name].insert(version);
    }
  }
  if (error) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot read the key directory ", directory.string(), ": ", error.message()));
  }
  SIGMILL_RETURN_IF_ERROR(CheckFormat(directory));
  return keys;
}

}  // namespace sigmill::keys
