// Reading and writing the files that hold keys.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "mldsa/params.h"
#include "mldsa/secret.h"

namespace sigmill::keys {

// `-` is standard input. No copy is left in a library's buffers.
absl::StatusOr<SecretBytes> ReadKeyFile(const std::filesystem::path& path);

// The file appears whole or not at all, is on disk when this returns, and has mode 0600. If it
// exists already, it is left as it is, and the error is ALREADY_EXISTS.
absl::Status WriteNewFile(const std::filesystem::path& path, Bytes contents);

}  // namespace sigmill::keys
