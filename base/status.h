// Early returns for absl::Status.
#pragma once

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define SIGMILL_RETURN_IF_ERROR(expression)                     \
  do {                                                          \
    if (::absl::Status status_ = (expression); !status_.ok()) { \
      return status_;                                           \
    }                                                           \
  } while (false)

#define SIGMILL_JOIN_INNER(a, b) a##b
#define SIGMILL_JOIN(a, b) SIGMILL_JOIN_INNER(a, b)
#define SIGMILL_ASSIGN_INNER(holder, target, expression) \
  auto holder = (expression);                            \
  if (!holder.ok()) return holder.status();              \
  target = *std::move(holder)  // NOLINT(bugprone-macro-parentheses): it may be a declaration
#define SIGMILL_ASSIGN_OR_RETURN(target, expression) \
  SIGMILL_ASSIGN_INNER(SIGMILL_JOIN(status_or_, __LINE__), target, expression)

namespace sigmill {

// The same status, with its place in front of the message.
inline absl::Status At(std::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), std::string(place) + ": " + std::string(status.message())};
}

}  // namespace sigmill
