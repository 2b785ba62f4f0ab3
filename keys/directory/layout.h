// The names of the files in a key directory. docs/keys.md describes the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"

namespace sigmill::keys {

inline constexpr char kFormatFile[] = "format";
inline constexpr char kFormat[] = "sigmill-keys 1";

// A folder of keys' files that count in place of the directory's own, while a rekey is unfinished.
inline constexpr char kRekeyFolder[] = ".sigmill-rekey";

// As a version, this stands for the key as a whole.
inline constexpr uint32_t kAllVersions = 0;

// The extensions of a key's files, and of the files that mark its state.
inline constexpr char kKeyFile[] = "pem";
inline constexpr char kPublicFile[] = "pub";
inline constexpr char kCertificateFile[] = "crt";  // the user's, and optional
inline constexpr char kCreationFile[] = "created";
inline constexpr char kStagedMark[] = "staged";
inline constexpr char kDisabledMark[] = "disabled";
inline constexpr char kEnabledMark[] = "enabled";  // it holds when that was last done
inline constexpr char kRetiredMark[] = "retired";
inline constexpr char kMadeMark[] = "made";  // it outlasts the file, so a number is never reused
inline constexpr char kDestroyedMark[] = "destroyed";

// A name that passes is also valid in a Kubernetes Secret, and in a metric's label.
absl::Status CheckKeyName(const std::string& name);

std::string FileName(const std::string& name, uint32_t version, const char* extension);

// For messages: "version 2 of key 'release'", or for kAllVersions "key 'release'".
std::string VersionName(const std::string& name, uint32_t version);

// Whether a file of this name may matter to a reader.
bool IsPartOfLayout(const std::filesystem::path& file);

// An error if this release does not know it. A directory that was put together by hand may lack it.
absl::Status CheckFormat(const std::filesystem::path& directory);

// Before a directory gets its first key.
absl::Status WriteFormat(const std::filesystem::path& directory);

// The versions that each key has had. It checks the format.
absl::StatusOr<std::map<std::string, std::set<uint32_t>>> ListKeyFiles(
    const std::filesystem::path& directory);

}  // namespace sigmill::keys
