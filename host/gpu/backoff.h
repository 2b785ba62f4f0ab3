// The pauses between tries at a GPU, which a stopping engine cuts short.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace sigmill {

class Backoff {
 public:
  explicit Backoff(std::chrono::milliseconds first) : first_(first) {}

  // Each pause is twice the last, up to 64 times the first. Returns false once Stop is called.
  bool Pause() {
    std::unique_lock lock(mutex_);
    const auto pause = first_ * (1 << doublings_);
    doublings_ = std::min(doublings_ + 1, 6);
    return !stopped_.wait_for(lock, pause, [&] { return stopping_; });
  }

  void Stop() {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    stopped_.notify_all();
  }

  bool stopped() {
    const std::lock_guard lock(mutex_);
    return stopping_;
  }

 private:
  const std::chrono::milliseconds first_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  int doublings_ = 0;
  bool stopping_ = false;
};

}  // namespace sigmill
