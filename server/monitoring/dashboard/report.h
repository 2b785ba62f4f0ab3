// All that the dashboard shows, in JSON. It is for that page alone, and no promise covers it.
#pragma once

#include <string>

#include "server/monitoring/parts.h"

namespace sigmill::server {

// The query may have `after`, for only the points since then; `keys` and `callers`, texts in
// base64url that the names must contain; and `keys_from` and `callers_from`, for a later page.
std::string DashboardReport(const MonitoredParts& server, std::string_view query);

}  // namespace sigmill::server
