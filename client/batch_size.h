// How many items to put in a call. It shrinks when the server cannot take as many, and grows back.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <mutex>

namespace sigmill::client {

class BatchSize {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr size_t kMost = 1024;

  // A quota can be raised at any time, and only a larger call finds that out.
  static constexpr std::chrono::seconds kQuotaMemory{60};

  explicit BatchSize(Clock::duration timeout) : timeout_(timeout) {}

  [[nodiscard]] size_t get(Clock::time_point now) const {
    const std::lock_guard lock(mutex_);
    return now < quota_until_ ? std::min(size_, quota_) : size_;
  }

  void NoteQuota(size_t largest, Clock::time_point now) {
    const std::lock_guard lock(mutex_);
    quota_ = largest;
    quota_until_ = now + kQuotaMemory;
  }

  void NoteTimeout(size_t items) {
    const std::lock_guard lock(mutex_);
    size_ = std::min(size_, (items + 1) / 2);
  }

  // It doubles only if twice the time would still be well within the timeout.
  void NoteSuccess(size_t items, Clock::duration time) {
    const std::lock_guard lock(mutex_);
    if (4 * time <= timeout_) size_ = std::clamp(2 * items, size_, kMost);
  }

 private:
  const Clock::duration timeout_;
  mutable std::mutex mutex_;
  size_t size_ = kMost;
  size_t quota_ = kMost;
  Clock::time_point quota_until_;
};

}  // namespace sigmill::client
