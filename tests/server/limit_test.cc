#include "server/monitoring/limit.h"

#include <gtest/gtest.h>

namespace sigmill::server {
namespace {

using namespace std::chrono_literals;

// A second of a hundred calls, each of so many items.
Totals Calls(uint64_t items, StageTimes stages = {}) {
  Totals totals;
  totals.calls = {.calls = 100, .items = 100 * items};
  totals.staged_calls = 100;
  totals.stages = stages;
  return totals;
}

TEST(Limit, AnIdleServerHasNone) { EXPECT_EQ(LimitOf({}, 1, {}), std::nullopt); }

TEST(Limit, AStageHoldsCallsOnlyIfItIsTheLongestAndSeldomEmpty) {
  EXPECT_EQ(LimitOf(Calls(1, {0s, 1s, 2s, 0s}), 1, {}), Limit::kAudit);
  EXPECT_EQ(LimitOf(Calls(1, {0s, 1ms, 2ms, 0s}), 1, {}), Limit::kCallers);
  EXPECT_EQ(LimitOf(Calls(1, {3s, 1s, 2s, 0s}), 1, {.cpu_workers = 1}), Limit::kCpu);
}

TEST(Limit, ManyQuickHandOversAreNoLimit) {
  Totals totals = Calls(1, {0s, 300ms, 700ms, 800ms});
  totals.staged_calls = 15'000;
  EXPECT_EQ(LimitOf(totals, 1, {.busiest_connection = 1}), Limit::kCallers);
}

TEST(Limit, OneFullGpuOfTwoLeavesRoom) {
  const Utilisation::Gpu full = {.busy = 1, .working = 1};
  EXPECT_EQ(LimitOf(Calls(1024), 1, {.gpus = {full, full}}), Limit::kGpu);
  EXPECT_EQ(LimitOf(Calls(1024), 1, {.gpus = {full, {}}}), Limit::kGpuUnderfed);
}

TEST(Limit, FullCpuWorkersBesideAnIdleGpuAskForLargerBatches) {
  EXPECT_EQ(LimitOf(Calls(32), 1, {.gpus = {{}}, .cpu_workers = 1}), Limit::kGpuUnderfed);
}

TEST(Limit, AFullServingThreadIsBlamedOnSmallCallsOrOnItsOneConnection) {
  const Utilisation use = {
      .gpus = {{.busy = 0.3, .working = 1}}, .serving_thread = 0.9, .busiest_connection = 1};
  EXPECT_EQ(LimitOf(Calls(1, {0s, 1s, 0s, 9s}), 1, use), Limit::kServing);
  EXPECT_EQ(LimitOf(Calls(1024, {0s, 1s, 0s, 9s}), 1, use), Limit::kConnection);
}

}  // namespace
}  // namespace sigmill::server
