// Why a call was refused, more finely than its code says. It travels with the status, inside the
// server: other APIs have errors of their own for some, and operators want them apart.
#pragma once

#include <array>
#include <chrono>
#include <string>

#include "absl/status/status.h"
#include "base/retry.h"

namespace sigmill {

enum class Cause : uint8_t {
  kUnknownCredentials,
  kNoCredentials,
  kExpiredCredentials,
  kMalformedCredentials,
  kBadProof,
  kNoPermission,
  kKeyRule,
  kUnknownKey,
  kUnknownVersion,
  kKeyUnusable,
  kKeyDisabled,
  kKeyChange,
  kBadRequest,
  kReplyTooLarge,
  kTooLarge,
  kQuota,
  kOverBurst,
  kQueue,
  kMemory,
  kStreams,
  kUnavailable,
  kAuditLog,
  kDeadline,
  kCancelled,
  kUnsupported,
  kInternal,
};

struct CauseInfo {
  const char* name;
  absl::StatusCode code;  // a status without a cause has the first one with its code
};

inline constexpr std::array<CauseInfo, 26> kCauses = {{
    {"unknown_credentials", absl::StatusCode::kUnauthenticated},
    {"no_credentials", absl::StatusCode::kUnauthenticated},
    {"expired_credentials", absl::StatusCode::kUnauthenticated},
    {"malformed_credentials", absl::StatusCode::kUnauthenticated},
    {"bad_proof", absl::StatusCode::kUnauthenticated},
    {"no_permission", absl::StatusCode::kPermissionDenied},
    {"key_rule", absl::StatusCode::kPermissionDenied},
    {"unknown_key", absl::StatusCode::kNotFound},
    {"unknown_version", absl::StatusCode::kNotFound},
    {"key_unusable", absl::StatusCode::kFailedPrecondition},
    {"key_disabled", absl::StatusCode::kFailedPrecondition},
    {"key_change", absl::StatusCode::kAlreadyExists},
    {"bad_request", absl::StatusCode::kInvalidArgument},
    {"reply_too_large", absl::StatusCode::kInvalidArgument},
    {"too_large", absl::StatusCode::kResourceExhausted},
    {"quota", absl::StatusCode::kResourceExhausted},
    {"over_burst", absl::StatusCode::kResourceExhausted},
    {"queue", absl::StatusCode::kResourceExhausted},
    {"memory", absl::StatusCode::kResourceExhausted},
    {"streams", absl::StatusCode::kResourceExhausted},
    {"unavailable", absl::StatusCode::kUnavailable},
    {"audit_log", absl::StatusCode::kUnavailable},
    {"deadline", absl::StatusCode::kDeadlineExceeded},
    {"cancelled", absl::StatusCode::kCancelled},
    {"unsupported", absl::StatusCode::kUnimplemented},
    {"internal", absl::StatusCode::kInternal},
}};
static_assert(kCauses.size() == static_cast<size_t>(Cause::kInternal) + 1);

inline constexpr char kCauseHint[] = "sigmill-cause";

inline const char* Name(Cause cause) { return kCauses[static_cast<size_t>(cause)].name; }

inline absl::Status WithCause(Cause cause, absl::Status status) {
  return WithHint(std::move(status), kCauseHint, static_cast<int64_t>(cause));
}

// With the code that goes with the cause.
inline absl::Status ErrorWithCause(Cause cause, const std::string& why) {
  return WithCause(cause, {kCauses[static_cast<size_t>(cause)].code, why});
}

// For an argument that is invalid only by its size.
inline absl::Status OverLimit(const std::string& why) {
  return WithCause(Cause::kTooLarge, absl::InvalidArgumentError(why));
}

inline absl::Status Shed(Cause cause, const std::string& why, std::chrono::milliseconds wait) {
  return WithHint(
      ErrorWithCause(cause, why + "; try again in " + std::to_string(wait.count()) + " ms"),
      kRetryAfterMs, wait.count());
}

inline Cause CauseOf(const absl::Status& failure) {
  if (const auto given = Hint(failure, kCauseHint)) return static_cast<Cause>(*given);
  for (size_t i = 0; i < kCauses.size(); ++i) {
    if (kCauses[i].code == failure.code()) return static_cast<Cause>(i);
  }
  return Cause::kInternal;
}

}  // namespace sigmill
