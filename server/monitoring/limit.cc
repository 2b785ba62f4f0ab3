#include "server/monitoring/limit.h"

#include <algorithm>

namespace sigmill::server {
namespace {

constexpr double kSaturated = 0.8;
constexpr double kMostOfTheTime = 0.5;
constexpr double kNearlyAll = 0.9;
constexpr std::chrono::milliseconds kHandOver(1);
constexpr uint64_t kSmallBatch = 16;
constexpr uint64_t kOneRefusalIn = 20;

}  // namespace

std::optional<Limit> LimitOf(const Totals& totals, double seconds, const Utilisation& use) {
  // It is a call's longest stage, there is mostly a call in it, and it is more than a hand-over.
  const auto holds_calls = [&](Stage stage) {
    return totals.stages[stage] == std::ranges::max(totals.stages) &&
           Seconds(totals.stages[stage]) >= kMostOfTheTime * seconds &&
           totals.stages[stage] >= kHandOver * static_cast<int64_t>(totals.staged_calls);
  };
  const auto refused = [&](Cause cause) {
    return totals.refused_items[static_cast<size_t>(cause)];
  };
  const auto many = [&](uint64_t items) {
    return items != 0 && items * kOneRefusalIn >= totals.calls.items;
  };
  const bool has_gpus = !use.gpus.empty();

  if (holds_calls(kAuditing)) return Limit::kAudit;
  if (has_gpus &&
      std::ranges::all_of(use.gpus, [](const auto& gpu) { return gpu.busy >= kSaturated; })) {
    return std::ranges::any_of(use.gpus, &Utilisation::Gpu::throttled) ? Limit::kGpuThrottled
                                                                       : Limit::kGpu;
  }
  const bool serving = use.serving_thread >= kSaturated;
  if (serving && totals.calls.items < kSmallBatch * totals.calls.calls) return Limit::kServing;
  if (!has_gpus && use.cpu_workers >= kSaturated) return Limit::kCpu;
  if (holds_calls(kSending) && use.busiest_connection >= kNearlyAll) return Limit::kConnection;
  if (serving) return Limit::kServing;
  if (holds_calls(kSending)) return Limit::kNetwork;
  if (many(refused(Cause::kQuota))) return Limit::kQuota;
  if (many(refused(Cause::kQueue) + refused(Cause::kMemory))) return Limit::kBursts;
  if (use.cpu_workers >= kSaturated || std::ranges::any_of(use.gpus, [](const auto& gpu) {
        return gpu.working >= kMostOfTheTime;
      })) {
    return Limit::kGpuUnderfed;
  }
  return totals.staged_calls != 0 ? std::optional(Limit::kCallers) : std::nullopt;
}

}  // namespace sigmill::server
