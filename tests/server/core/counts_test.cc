#include "server/core/counting/counts.h"

#include <gtest/gtest.h>

#include <random>

namespace sigmill::server {
namespace {

TEST(Latencies, EachQuantileIsWithinFivePercent) {
  std::mt19937 random(1);
  for (const double median : {50e-6, 0.0134, 3.0}) {
    std::lognormal_distribution<> spread(std::log(median), 0.3);
    std::vector<double> times(10'000);
    std::array<Latencies, 2> halves;
    for (size_t i = 0; i < times.size(); ++i) halves[i % 2].Add(times[i] = spread(random));
    halves[0].Merge(halves[1]);
    std::ranges::sort(times);
    for (const size_t rank : {100, 5000, 9900, 9990}) {
      const double share = static_cast<double>(rank) / 10'000;
      EXPECT_NEAR(halves[0].Quantile(share) / times[rank - 1], 1, 0.05) << median << " " << rank;
    }
    EXPECT_EQ(halves[0].Quantile(1), times.back());
  }
}

TEST(Counts, NamesThatCallersMakeUpTakeNoRoomAndAreAllCounted) {
  Counts all;
  AuditRecord call;
  call.caller = "a";
  call.outcome = absl::NotFoundError("");
  for (int round = 0; round < 100; ++round) {
    Counts some;
    for (int i = 0; i < 100; ++i) {
      call.key = std::to_string(100 * round + i);
      some.AddCall(Method::kSign, call, false, {});
    }
    all.Merge(some);
  }
  const Refusals& refusals = all.refusals.at({"a", Cause::kUnknownKey});
  EXPECT_EQ(refusals.by_key().size(), 5);
  EXPECT_EQ(refusals.total().calls, 10'000);
  EXPECT_EQ(all.callers.at("a").refused_items, 10'000);
}

}  // namespace
}  // namespace sigmill::server
