// Signatures as people pass them around.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "mldsa/params.h"

namespace sigmill::keys {

std::optional<Algorithm> AlgorithmOfSignature(size_t bytes);

// From raw bytes, hex, base64 or PEM. If that is no ML-DSA signature, the error says what it is.
absl::StatusOr<std::string> ParseSignature(std::string_view encoded);

}  // namespace sigmill::keys
