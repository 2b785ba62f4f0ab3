// How the server shares out its memory and its descriptors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "base/resources.h"

namespace sigmill::server {

// For each port. The other cores are for the engine.
inline size_t ServingThreads() { return std::clamp<size_t>(UsableCores() / 2, 1, 16); }

struct Budget {
  static constexpr size_t kLeastMib = 256;  // with which the largest request fits

  // What is not given follows from the control group, the machine and the limit on descriptors.
  static Budget For(std::optional<size_t> memory_bytes, std::optional<size_t> connections,
                    bool api = false);

  size_t memory;

  // Its shares. Connections have an eighth, and requests that are still arriving have what is left.
  size_t calls;   // requests that have arrived, the queue, and replies until they are sent
  size_t pinned;  // for GPUs

  size_t grpc_connections;
  size_t api_connections;
  size_t monitoring_connections;
};

}  // namespace sigmill::server
