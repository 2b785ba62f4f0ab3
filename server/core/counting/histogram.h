// Histograms with fixed bounds. A bound is a metric's label too, so it may never change.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace sigmill::server {

// A bucket has the values up to its bound, and one more bucket has the rest.
template <const auto& Bounds>
struct Histogram {
  void Add(double value) {
    ++buckets[std::ranges::lower_bound(Bounds, value) - Bounds.begin()];
    ++count;
    sum += value;
    largest = std::max(largest, value);
  }

  void Merge(const Histogram& more) {
    std::ranges::transform(buckets, more.buckets, buckets.begin(), std::plus());
    count += more.count;
    sum += more.sum;
    largest = std::max(largest, more.largest);
  }

  // These two need some values. A quantile is the geometric middle of its bucket.
  [[nodiscard]] double Mean() const { return sum / static_cast<double>(count); }
  [[nodiscard]] double Quantile(double share) const {
    const auto rank = static_cast<uint64_t>(std::ceil(share * static_cast<double>(count)));
    uint64_t seen = 0;
    for (size_t i = 0; i < Bounds.size() && rank < count; ++i) {
      if ((seen += buckets[i]) < rank) continue;
      return std::min(std::sqrt(Bounds[i] * Bounds[i == 0 ? 0 : i - 1]), largest);
    }
    return largest;
  }

  std::array<uint64_t, Bounds.size() + 1> buckets = {};
  uint64_t count = 0;
  double sum = 0;
  double largest = 0;
};

inline constexpr auto kItemBounds =
    std::to_array<double>({1, 2, 4, 8, 16, 32, 64, 256, 1024, 4096, 16384, 65536});
inline constexpr auto kSecondBounds =
    std::to_array<double>({50e-6, 100e-6, 250e-6, 500e-6, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                           0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30});

// From 15 µs to 64 s, and 9% apart, so a quantile is right to within 5%.
inline const auto kFineSecondBounds = [] {
  std::array<double, 22 * 8 + 1> bounds{};
  for (double step = 0; double& bound : bounds) bound = 0x1p-16 * std::exp2(step++ / 8);
  return bounds;
}();

using Sizes = Histogram<kItemBounds>;
using Times = Histogram<kSecondBounds>;
using Latencies = Histogram<kFineSecondBounds>;

}  // namespace sigmill::server
