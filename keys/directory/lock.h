// Those who change a key directory take turns. Readers need no lock.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "absl/status/statusor.h"
#include "base/descriptor.h"

namespace sigmill::keys {

using Timeout = std::optional<std::chrono::milliseconds>;  // nothing to wait for any time

// The lock lasts as long as the descriptor. What a killed writer has left is finished or removed.
absl::StatusOr<Descriptor> LockDirectory(const std::filesystem::path& directory,
                                         Timeout timeout = std::nullopt);

// For a reader that must see all keys at one moment. It changes nothing.
absl::StatusOr<Descriptor> LockDirectoryForReading(const std::filesystem::path& directory);

// Moves the files of kRekeyFolder into their places. The caller holds the lock.
absl::Status FinishRekey(const std::filesystem::path& directory);

}  // namespace sigmill::keys
