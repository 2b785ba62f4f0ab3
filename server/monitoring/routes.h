#pragma once

#include "server/monitoring/parts.h"
#include "server/monitoring/site.h"

namespace sigmill::server {

// All that the monitoring port answers: the dashboard, the metrics, health and the published keys.
Site::Routes MonitoringRoutes(const MonitoredParts& server);

bool MayMonitor(const Policy& policy, std::string_view authorization);

}  // namespace sigmill::server
