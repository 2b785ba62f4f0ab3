// Decides when a call that failed is tried again, and when to give up. Signing twice is harmless,
// so every call may be repeated. One retrier serves all of a client's threads.
#pragma once

#include <chrono>
#include <future>
#include <mutex>
#include <optional>

#include "absl/status/statusor.h"
#include "client/options.h"

namespace sigmill::client {

class Retrier {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Retrier(const Options& options) : options_(options) {}

  void NoteSuccess();

  // One call's.
  struct Tries {
    Clock::time_point since = Clock::now();
    int failures = 0;
    int resets = 0;
    bool shed = false;  // the last try
  };

  // By when the call's next try must end.
  Clock::time_point AttemptDeadline(const Tries& tries);

  // Whether it may wait some seconds, to find out why a server has never answered.
  enum class Block : uint8_t { kNever, kBriefly };

  // How long to wait before the next try, or else the error to end with.
  absl::StatusOr<std::chrono::milliseconds> NextWait(const absl::Status& failure, Tries& tries,
                                                     Block block);

 private:
  // The timeout counts from then.
  [[nodiscard]] Clock::time_point LastProgress(const Tries& tries) const {
    return std::max(tries.since, last_success_.value_or(tries.since));
  }

  const Options& options_;
  std::mutex mutex_;
  std::optional<Clock::time_point> last_success_;
  Clock::time_point last_notice_;
  Clock::time_point diagnosis_begun_;
  std::shared_future<std::optional<std::string>> diagnosis_;
};

}  // namespace sigmill::client
