#include "server/monitoring/routes.h"

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/openssl.h"
#include "base/text.h"
#include "keys/formats/public_key.h"
#include "server/monitoring/dashboard/pages.h"
#include "server/monitoring/dashboard/report.h"
#include "server/monitoring/scrape.h"

namespace sigmill::server {

Site::Routes MonitoringRoutes(const MonitoredParts& server) {
  const auto metrics = [server](std::string_view /*query*/) {
    return Page(200, Scrape(server), "text/plain; version=0.0.4; charset=utf-8");
  };
  const auto jwks = [&core = server.core](std::string_view /*query*/) {
    return JwksResponse(*core.state());
  };
  Site::Routes routes = DashboardRoutes();
  const auto report = [server](std::string_view query) {
    HttpResponse page = Page(200, DashboardReport(server, query), "application/json");
    page.headers["Cache-Control"] = "no-store";
    return page;
  };
  const auto health = [](std::string_view /*query*/) { return Page(200, "ok\n"); };
  const auto readiness = [ready = server.ready](std::string_view /*query*/) {
    return ready() ? Page(200, "ready\n") : Page(503, "not ready\n");
  };
  routes["/metrics"] = {.make = metrics, .slow = true};
  routes["/static/report.json"] = {.make = report, .slow = true};
  routes[kJwksPath] = {.make = jwks, .open = true};
  routes["/healthz"] = {.make = health, .open = true};
  routes["/readyz"] = {.make = readiness, .open = true};
  return routes;
}

// A browser can ask its user for a password, but not for a bearer token.
bool MayMonitor(const Policy& policy, std::string_view authorization) {
  if (!policy.monitors) return true;
  std::optional<Sha256Digest> hash = BearerToken(authorization, 1).value_or(std::nullopt);
  if (absl::StartsWithIgnoreCase(std::string(authorization), "basic ")) {
    const std::string both = FromBase64(Trimmed(authorization.substr(6))).value_or("");
    hash = Sha256(AsBytes(Trimmed(std::string_view(both).substr(both.find(':') + 1))));
  }
  return hash && Policy::FindToken(*policy.monitors, *hash, absl::Now()).ok();
}

}  // namespace sigmill::server
