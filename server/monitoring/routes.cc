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
namespace {

// Staged versions are in it, so that verifiers have them before they sign.
HttpResponse JwksOf(const State& state) {
  keys::PublicKeys published;
  for (const auto& [name, key] : state.keys->keys()) {
    if (!state.policy->RulesOf(name).jwks) continue;
    std::ranges::copy(key.public_keys(), std::back_inserter(published));
  }
  HttpResponse page = Page(200, keys::JwkSet(published) + "\n", "application/json");
  page.headers["ETag"] = '"' + Base64Url(Sha256(AsBytes(page.body.view()))) + '"';
  page.headers["Cache-Control"] = "public, max-age=60";
  return page;
}

}  // namespace

Site::Routes MonitoringRoutes(const MonitoredParts& server) {
  const auto metrics = [server](std::string_view /*query*/) {
    return Page(200, Scrape(server), "text/plain; version=0.0.4; charset=utf-8");
  };
  // It may be large, so all who ask under one state share one copy.
  const auto jwks = [&core = server.core, made_of = std::weak_ptr<const State>(),
                     page = std::optional<HttpResponse>()](std::string_view /*query*/) mutable {
    const std::shared_ptr<const State> state = core.state();
    if (std::exchange(made_of, state).lock() != state) page = JwksOf(*state);
    return *page;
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
  routes["/.well-known/jwks.json"] = {.make = jwks, .slow = true, .open = true};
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
