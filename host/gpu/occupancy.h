// How full a GPU has been, over time.
#pragma once

#include <algorithm>
#include <mutex>

#include "host/request.h"

namespace sigmill {

class Occupancy {
 public:
  struct Seconds {
    double working = 0;  // on anything
    double busy = 0;     // the same, weighted by how much of the device that has filled
  };

  // A stream has begun, or with a negative share has ended, work that fills that share.
  void Add(double share) {
    const std::lock_guard lock(mutex_);
    const Clock::time_point now = Clock::now();
    seconds_ = Until(now);
    since_ = now;
    streams_ += share > 0 ? 1 : -1;
    share_ = streams_ != 0 ? share_ + share : 0;
  }

  [[nodiscard]] Seconds seconds() const {
    const std::lock_guard lock(mutex_);
    return Until(Clock::now());
  }

 private:
  [[nodiscard]] Seconds Until(Clock::time_point now) const {
    const double time = streams_ != 0 ? std::chrono::duration<double>(now - since_).count() : 0;
    return {seconds_.working + time, seconds_.busy + time * std::min(share_, 1.0)};
  }

  mutable std::mutex mutex_;
  Seconds seconds_;
  Clock::time_point since_;
  int streams_ = 0;
  double share_ = 0;
};

}  // namespace sigmill
