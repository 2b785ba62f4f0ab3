// Offers a load, and times each request.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <optional>
#include <string>

#include "client/load.h"

namespace sigmill::cli {

using Seconds = std::chrono::duration<double>;

// Counts in steps of 1%, from a microsecond up.
class Latencies {
 public:
  void Add(Seconds time) {
    ++counts_[static_cast<int>(
        std::ceil(std::log(std::max(time.count() * 1e6, 1.0)) / std::log(kStep)))];
    ++total_;
  }

  [[nodiscard]] uint64_t total() const { return total_; }

  [[nodiscard]] double Milliseconds(double quantile) const {
    double below = 0;
    for (const auto& [step, count] : counts_) {
      below += static_cast<double>(count);
      if (below >= quantile * static_cast<double>(total_)) return std::pow(kStep, step) / 1e3;
    }
    return 0;
  }

 private:
  static constexpr double kStep = 1.01;
  std::map<int, uint64_t> counts_;
  uint64_t total_ = 0;
};

struct LoadResults {
  Latencies latencies;  // of the calls that succeeded
  std::map<std::string, uint64_t> failures;
  absl::Status first_failure;  // other than being shed
  Seconds time{};
};

struct LoadRate {
  double seconds = 5;
  std::optional<size_t> concurrency;
  std::optional<double> rate;  // signatures a second
};

// A closed loop keeps a number of requests in flight. At a fixed rate, latency counts from when a
// request was due, so a stall shows in every request that it holds up; what is still unsent
// `patience` after the end is given up.
LoadResults Drive(const LoadRate& pace, std::chrono::milliseconds patience,
                  const client::LoadShape& shape, client::LoadSender& sender);

}  // namespace sigmill::cli
