#include "server/monitoring/serving_threads.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <utility>

namespace sigmill::server {

std::optional<double> ServingThreadMeter::TakeBusiest() {
  const std::map<std::string, uint64_t> before = std::exchange(nanoseconds_, {});
  uint64_t most = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator task("/proc/self/task", error);
       !error && task != end(task); task.increment(error)) {
    std::string name;
    std::ifstream(task->path() / "comm") >> name;
    if (name != "grpc-serve" && name != "http-api") continue;
    uint64_t running = 0;
    uint64_t waiting = 0;
    if (!(std::ifstream(task->path() / "schedstat") >> running >> waiting)) continue;
    const uint64_t now = nanoseconds_[task->path()] = running + waiting;
    const auto then = before.find(task->path());
    if (then != before.end() && then->second <= now) most = std::max(most, now - then->second);
  }
  if (nanoseconds_.empty()) return std::nullopt;
  return 1e-9 * static_cast<double>(most);
}

}  // namespace sigmill::server
