#include "server/config/budget.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/resources.h"

namespace sigmill::server {
namespace {

constexpr size_t kConnectionBytes = size_t{64} << 10;  // beside gRPC's buffers, with TLS
constexpr size_t kDescriptorsPerConnection = 2;        // see Listener

// A quarter of a limit is left for the program, its keys and their caches.
size_t DefaultMemory() {
  const auto machine = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const std::optional<size_t> limit = CgroupLimits::Read().memory_bytes;
  const size_t share =
      limit ? std::min(*limit, machine) / 4 * 3 : std::min(machine / 4, size_t{4} << 30);
  return std::max(share, Budget::kLeastMib << 20);
}

}  // namespace

Budget Budget::For(std::optional<size_t> memory_bytes, std::optional<size_t> connections,
                   bool api) {
  const size_t memory = memory_bytes.value_or(DefaultMemory());
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  const size_t kept = std::max<size_t>(files.rlim_cur / 8, 96);  // for files, threads and GPUs
  const size_t room =
      (std::max<size_t>(files.rlim_cur, kept + 16) - kept) / kDescriptorsPerConnection;
  const size_t http = std::clamp<size_t>(room / 5, 4, 64);
  const size_t ports = api ? 2 : 1;
  const size_t each =
      std::min(connections.value_or(memory / 8 / kConnectionBytes / ports), (room - http) / ports);
  return {.memory = memory,
          .calls = memory / 8 * 3,
          .pinned = memory / 4,
          .grpc_connections = each,
          .api_connections = api ? each : 0,
          .monitoring_connections = http};
}

}  // namespace sigmill::server
