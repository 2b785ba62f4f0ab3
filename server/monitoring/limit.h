// What has held the server's rate back in one second. docs/monitoring.md gives the rules.
#pragma once

#include <optional>
#include <vector>

#include "server/core/counting/counts.h"

namespace sigmill::server {

enum class Limit : uint8_t {
  kAudit,
  kGpu,
  kGpuThrottled,
  kGpuUnderfed,
  kCpu,
  kServing,
  kConnection,
  kNetwork,
  kBursts,
  kQuota,
  kCallers,
};
inline constexpr std::array kLimitNames = {"audit",  "gpu",     "gpu_throttled", "gpu_underfed",
                                           "cpu",    "serving", "connection",    "network",
                                           "bursts", "quota",   "callers"};
static_assert(kLimitNames.size() == static_cast<size_t>(Limit::kCallers) + 1);

// All of these are shares, from 0 to 1.
struct Utilisation {
  struct Gpu {
    double busy = 0;
    double working = 0;
    bool throttled = false;
  };

  std::vector<Gpu> gpus = {};  // that are in service
  double cpu_workers = 0;
  double serving_thread = 0;
  double busiest_connection = 0;  // of the bytes sent
};

// Nothing if the server was idle.
std::optional<Limit> LimitOf(const Totals& totals, double seconds, const Utilisation& use);

}  // namespace sigmill::server
