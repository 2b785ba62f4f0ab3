// Times as RFC 3339 has them. Ours are in UTC.
#pragma once

#include <optional>
#include <string>

#include "absl/time/time.h"

namespace sigmill::keys {

inline std::string TimeText(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

inline std::string ExactTimeText(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", time, absl::UTCTimeZone());
}

inline std::optional<absl::Time> TimeFromText(const std::string& text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) return std::nullopt;
  return time;
}

}  // namespace sigmill::keys
