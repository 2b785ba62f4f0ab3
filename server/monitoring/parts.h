#pragma once

#include <functional>

#include "server/config/budget.h"
#include "server/config/reloader.h"
#include "server/core/core.h"
#include "server/monitoring/history.h"
#include "server/net/listener.h"

namespace sigmill::server {

// The parts of a running server that monitoring reads.
struct MonitoredParts {
  const Core& core;
  History& history;
  const Reloader& reloader;
  const Budget& budget;
  const Listener& grpc;
  const Listener& monitoring;
  const Listener* api;  // null if there is none
  absl::Time started;
  std::function<bool()> ready;
  std::function<bool()> draining;
};

}  // namespace sigmill::server
