// A histogram of times whose buckets are 9% apart, so a quantile is right to within 5%.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace sigmill::server {

class Latencies {
 public:
  static constexpr int kPerOctave = 8;
  static constexpr int kBounds = 22 * kPerOctave + 1;  // up to 64 s; one more bucket has the rest
  static constexpr double kLeast = 0x1p-16;            // 15 µs

  static double Bound(double bucket) { return kLeast * std::exp2(bucket / kPerOctave); }

  void Add(double seconds) {
    const double bucket = std::ceil(kPerOctave * std::log2(std::max(seconds / kLeast, 1.0)));
    ++counts_[std::min(static_cast<int>(bucket), kBounds)];
    ++count_;
    sum_ += seconds;
    slowest_ = std::max(slowest_, seconds);
  }

  void Merge(const Latencies& more) {
    std::ranges::transform(counts_, more.counts_, counts_.begin(), std::plus());
    count_ += more.count_;
    sum_ += more.sum_;
    slowest_ = std::max(slowest_, more.slowest_);
  }

  // There must be some. It is never above the slowest.
  [[nodiscard]] double Quantile(double share) const {
    const double rank = std::ceil(share * static_cast<double>(count_));
    uint64_t seen = 0;
    for (int bucket = 0; bucket < kBounds; ++bucket) {
      seen += counts_[bucket];
      if (static_cast<double>(seen) < rank) continue;
      return rank == static_cast<double>(count_) ? slowest_
                                                 : std::min(Bound(bucket - 0.5), slowest_);
    }
    return slowest_;
  }

  [[nodiscard]] const std::array<uint64_t, kBounds + 1>& counts() const { return counts_; }
  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] double sum() const { return sum_; }

 private:
  std::array<uint64_t, kBounds + 1> counts_ = {};
  uint64_t count_ = 0;
  double sum_ = 0;
  double slowest_ = 0;
};

}  // namespace sigmill::server
