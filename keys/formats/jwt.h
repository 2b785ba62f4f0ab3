// The claims of a JSON Web Token (RFC 7519) that say when, and for whom, it counts.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace sigmill::keys {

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
