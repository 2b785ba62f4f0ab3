#pragma once

#include <string>

#include "server/monitoring/watched.h"

namespace sigmill::server {

// All of /metrics, in Prometheus's text format: the counts of calls, and the
// numbers that the other parts keep for themselves, which are read now.
std::string Scrape(const Watched& server);

}  // namespace sigmill::server
