// What answers on the monitoring port: GET and HEAD on fixed paths. It serves no files.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "server/http/exchange.h"
#include "server/net/host_names.h"

namespace sigmill::server {

HttpResponse Page(unsigned status, std::string text,
                  const std::string& type = "text/plain; charset=utf-8");

struct Site {
  struct Route {
    std::function<HttpResponse(std::string_view query)> make;
    bool slow = false;  // such pages are made one at a time, on a thread of their own
    bool open = false;  // to those whom `admits` or `hosts` refuses
  };
  using Routes = std::map<std::string, Route>;

  Routes routes;
  std::function<bool(std::string_view authorization)> admits;
  HostNames hosts;
  size_t most_waiting;  // for slow pages
};

// For a server of one thread.
ExchangeFactory SiteExchanges(Site site);

}  // namespace sigmill::server
