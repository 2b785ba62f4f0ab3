// How busy the threads that serve gRPC and the HTTP API are, as the kernel counts it. Much of their
// work is inside gRPC, where nothing of ours could time it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace sigmill::server {

class ServingThreadMeter {
 public:
  // The seconds since the last call in which the busiest one has run, or waited for a core.
  // Nothing if the kernel does not tell.
  std::optional<double> TakeBusiest();

 private:
  std::map<std::string, uint64_t> nanoseconds_;  // by thread
};

}  // namespace sigmill::server
