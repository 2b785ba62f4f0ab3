// Reading and writing the files that hold secrets.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "mldsa/params.h"
#include "mldsa/secret.h"

namespace sigmill::keys {

// The largest key takes 10 KiB in PEM, and a certificate chain a few times that.
inline constexpr size_t kMaxKeyFileBytes = size_t{256} << 10;

// `-` is standard input. No copy is left in a library's buffers.
absl::StatusOr<SecretBytes> ReadSmallFile(const std::filesystem::path& path,
                                          size_t limit = kMaxKeyFileBytes);

absl::StatusOr<SecretBytes> ReadSmall(const Descriptor& file, const std::string& name,
                                      size_t limit = kMaxKeyFileBytes);

// A passphrase or a token. It may not be empty.
absl::StatusOr<SecretBytes> ReadFirstLine(const std::filesystem::path& path);
absl::StatusOr<SecretBytes> FirstLine(Bytes contents, const std::string& name);

// The file appears whole or not at all, is on disk when this returns, and has mode 0600. If it
// exists already, it is left as it is, and the error is ALREADY_EXISTS.
absl::Status WriteNewFile(const std::filesystem::path& path, Bytes contents);

// The same, but it takes the place of a file that exists.
absl::Status ReplaceFile(const std::filesystem::path& path, Bytes contents);

// The same with mode 0644, for what is no secret. A service can then read what root has written.
absl::Status ReplacePublicFile(const std::filesystem::path& path, std::string_view contents);

// Their drafts start with this. One is left only if the process is killed.
inline constexpr char kDraftPrefix[] = ".sigmill-draft-";

// It is gone from the disk when this returns. A file that is absent is no error.
absl::Status RemoveFile(const std::filesystem::path& path);

// With mode 0700, unless it exists.
absl::Status CreateDirectory(const std::filesystem::path& directory);

bool IsWorldReadable(const std::filesystem::path& path);

absl::Status SyncDirectory(const std::filesystem::path& directory);

}  // namespace sigmill::keys
