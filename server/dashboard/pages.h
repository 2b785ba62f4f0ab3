#pragma once

#include "server/http.h"

namespace sigmill::server {

// The dashboard's files, which are inside the program. The page reads /metrics, and nothing else.
HttpServer::Routes DashboardRoutes();

}  // namespace sigmill::server
