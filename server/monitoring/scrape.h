#pragma once

#include <string>

#include "server/monitoring/parts.h"

namespace sigmill::server {

// All of /metrics, in Prometheus's text format: the counts of calls, and the
// numbers that the other parts keep for themselves, which are read now.
std::string Scrape(const MonitoredParts& server);

}  // namespace sigmill::server
