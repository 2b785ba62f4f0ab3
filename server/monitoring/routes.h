#pragma once

#include "server/monitoring/site.h"
#include "server/monitoring/watched.h"

namespace sigmill::server {

// All that the monitoring port answers: the dashboard, the metrics, health and the published keys.
Site::Routes MonitoringRoutes(const Watched& server);

bool MayMonitor(const Policy& policy, std::string_view authorization);

}  // namespace sigmill::server
