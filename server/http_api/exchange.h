#pragma once

#include "server/http/exchange.h"
#include "server/net/host_names.h"

namespace sigmill::server {

// Each takes its request through its door, and through the steps of a Call.
ExchangeFactory ApiExchanges(Core& core, HostNames hosts, std::function<bool()> serving);

}  // namespace sigmill::server
