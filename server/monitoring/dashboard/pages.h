#pragma once

#include "server/monitoring/site.h"

namespace sigmill::server {

// The dashboard's files, which are inside the program.
Site::Routes DashboardRoutes();

}  // namespace sigmill::server
