// The claims of a JSON Web Token (RFC 7519) that say when, and for whom, it counts.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/json.h"

namespace sigmill::keys {

// Of a token that is to be issued: one JSON object, within the limit.
absl::StatusOr<JsonObject> ParseClaims(std::string_view text);

// A header's `typ`.
absl::Status CheckJwtType(std::string_view type);

absl::StatusOr<absl::Time> TimeOf(const JsonObject& claims, const char* name, absl::Time absent);

struct JwtRules {
  // `exp` and `nbf`. A payload that has neither passes, and need not be JSON.
  [[nodiscard]] absl::Status CheckTimes(std::string_view payload, absl::Time now) const;

  // Those, `iss` and `aud`. The payload must be a JSON object.
  [[nodiscard]] absl::Status CheckAll(std::string_view payload, absl::Time now) const;

  std::optional<std::string> issuer;
  std::optional<std::string> audience;  // without it, a token may name none
  absl::Duration leeway;                // for clocks that differ
};

}  // namespace sigmill::keys
