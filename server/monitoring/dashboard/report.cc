#include "server/monitoring/dashboard/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/text.h"

namespace sigmill::server {
namespace {

using Json = nlohmann::json;

constexpr size_t kRowsInAPage = 8;
constexpr size_t kMostRefusals = 100;
constexpr size_t kMostVersions = 12;

class Query {
 public:
  explicit Query(std::string_view text) {
    for (const absl::string_view part :
         absl::StrSplit(absl::string_view(text.data(), text.size()), '&')) {
      values_.insert(std::pair<std::string, std::string>(absl::StrSplit(part, '=')));
    }
  }

  uint64_t Number(const std::string& name) {
    uint64_t number = 0;
    return absl::SimpleAtoi(values_[name], &number) ? number : 0;
  }

  // One page of those rows that the search finds, by falling weight and then by name.
  template <class Named>
  Json Page(const std::string& name, const Named& all, auto weigh, auto describe) {
    const std::string wanted = absl::AsciiStrToLower(FromBase64(values_[name]).value_or(""));
    std::vector<std::pair<uint64_t, const typename Named::value_type*>> found;
    for (const auto& each : all) {
      if (!wanted.empty() && !absl::StrContains(absl::AsciiStrToLower(each.first), wanted))
        continue;
      found.emplace_back(weigh(each.first), &each);
    }
    std::ranges::sort(found, {}, [](const auto& row) {
      return std::pair(~row.first, std::string_view(row.second->first));
    });
    const size_t last_page = (std::max<size_t>(found.size(), 1) - 1) / kRowsInAPage * kRowsInAPage;
    const size_t from = std::min<size_t>(Number(name + "_from"), last_page);
    Json rows = Json::array();
    for (const auto& [weight, each] :
         found | std::views::drop(from) | std::views::take(kRowsInAPage)) {
      rows.push_back(describe(each->first, each->second));
    }
    return {{"rows", rows}, {"from", from}, {"found", found.size()}, {"size", kRowsInAPage}};
  }

 private:
  std::map<std::string, std::string> values_;
};

template <class Map>
typename Map::mapped_type CountOf(const Map& map, const std::string& key) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : typename Map::mapped_type();
}

Json ToJson(const CallCounts& counts) {
  return {{"calls", counts.calls},
          {"items", counts.items},
          {"refusedCalls", counts.refused_calls},
          {"refusedItems", counts.refused_items},
          {"signatures", counts.signatures}};
}

uint64_t Made(const Totals& totals) {
  uint64_t all = 0;
  for (const auto& [backend, made] : totals.signatures) all += made;
  return all;
}

Json ToJson(const Totals& totals) {
  Json json = ToJson(totals.calls);
  json["signatures"] = Made(totals);
  json["verifications"] = totals.verifications;
  json["p99"] = totals.signing_time.count != 0 ? Json(totals.signing_time.Quantile(0.99)) : Json();
  for (size_t i = 0; i < kCauses.size(); ++i)
    json["refused"][kCauses[i].name] = totals.refused_items[i];
  return json;
}

Json HealthOf(const MonitoredParts& server, const State& state) {
  const AuditLog* const audit = server.core.audit();
  const auto signs = [&](const auto& each) {
    const keys::KeyVersion* const current = each.second.current();
    return current != nullptr && current->signs() && each.first != state.sealing_key;
  };
  Json json = {{"ready", server.ready()},
               {"draining", server.draining()},
               {"canSign", server.core.CanSign()},
               {"aKeySigns", std::ranges::any_of(state.keys->keys(), signs)},
               {"auditFailing", audit != nullptr && audit->failing()},
               {"auditUnsealed", audit != nullptr && audit->key_failing()},
               {"lacksGpuDriver", server.core.engine().lacks_gpu_driver()},
               {"staleParts", Json::array()},
               {"expiries", Json::object()}};
  for (const Watcher::Health& part : server.reloader.health()) {
    if (!part.ok) json["staleParts"].push_back(part.part);
  }
  if (const auto tls = server.reloader.tls().get())
    json["expiries"]["server"] = absl::ToUnixMillis(tls->expiry);
  if (state.authorities)
    json["expiries"]["client_ca"] = absl::ToUnixMillis(state.authorities->expiry());
  return json;
}

Json DevicesOf(const Engine& engine, const History::Span& recent) {
  Json json = Json::array();
  for (const BackendStatus& now : engine.backends()) {
    const auto earlier =
        std::ranges::find(recent.devices_before, now.device, &BackendStatus::device);
    const BackendStatus before =
        earlier != recent.devices_before.end() ? *earlier : BackendStatus();
    const auto by_backend = recent.totals.signatures.find(now.backend);
    const uint64_t on_cpu = by_backend != recent.totals.signatures.end() ? by_backend->second : 0;
    json.push_back(
        {{"backend", now.backend},
         {"device", now.device},
         {"up", now.in_service},
         {"needsRestart", now.needs_restart},
         {"failures", now.failures},
         {"failedOver", now.failed_over_items},
         {"heldBack", now.wrong_results},
         {"signatures", now.device == "cpu" ? on_cpu : now.signatures - before.signatures},
         {"attempts", now.attempts - before.attempts},
         {"slots", now.slots - before.slots}});
  }
  return json;
}

Json RefusalsOf(const Counts& counts) {
  struct Row {
    const std::pair<std::string, Cause>* whose;
    const std::pair<const Refusals::Key, Refusals::Count>* what;
  };
  std::vector<Row> rows;
  for (const auto& [whose, each] : counts.refusals) {
    for (const auto& what : each.by_key()) rows.push_back({&whose, &what});
  }
  // All that still happen count as new, so that their rows do not trade places.
  const absl::Time lately = absl::Now() - absl::Seconds(10);
  const auto shown = rows.begin() + static_cast<ptrdiff_t>(std::min(rows.size(), kMostRefusals));
  std::ranges::partial_sort(rows, shown, std::greater(), [&](const Row& row) {
    return std::pair(std::min(row.what->second.last_seen, lately), row.what->second.items);
  });
  Json json = Json::array();
  for (const auto& [whose, what] : std::ranges::subrange(rows.begin(), shown)) {
    json.push_back({{"cause", Name(whose->second)},
                    {"caller", whose->first},
                    {"key", what->first ? Json(*what->first) : Json()},
                    {"calls", what->second.calls},
                    {"items", what->second.items},
                    {"lastSeen", absl::ToUnixMillis(what->second.last_seen)}});
  }
  return {{"rows", json}, {"found", rows.size()}};
}

Json CallersOf(const Policy& policy, const Counts& counts, const History::Span& recent,
               Query& query) {
  const std::map<std::string, Caller> anyone = {{"", {}}};
  return query.Page(
      "callers", policy.open ? anyone : policy.callers,
      [&](const std::string& name) { return CountOf(counts.callers, name).items; },
      [&](const std::string& name, const Caller& caller) {
        return Json{{"name", name},
                    {"recent", ToJson(CountOf(recent.callers, name))},
                    {"total", ToJson(CountOf(counts.callers, name))},
                    {"quota", caller.quota ? Json(caller.quota->per_second) : Json()}};
      });
}

Json KeysOf(const keys::KeyDirectory& directory, const Counts& counts, Query& query) {
  absl::flat_hash_map<std::string, uint64_t> signatures;
  for (const auto& [kind, items] : counts.items_done) {
    if (std::get<bool>(kind)) signatures[std::get<std::string>(kind)] += items;
  }
  const auto made = [&](const std::string& name) { return CountOf(signatures, name); };
  return query.Page(
      "keys", directory.keys(), made, [&](const std::string& name, const keys::Key& key) {
        const std::set<uint32_t> numbers = key.numbers();
        Json versions = Json::array();
        for (const uint32_t number :
             numbers | std::views::reverse | std::views::take(kMostVersions)) {
          const auto gone = key.gone.find(number);
          versions.push_back({number, gone != key.gone.end()
                                          ? gone->second.state()
                                          : key.StateOf(key.versions.at(number))});
        }
        const keys::KeyVersion* const current = key.current();
        return Json{{"name", name},
                    {"algorithm", current != nullptr ? Name(current->public_key->algorithm) : ""},
                    {"versions", versions},
                    {"olderVersions", numbers.size() - versions.size()},
                    {"signatures", made(name)}};
      });
}

std::string PointsAfter(const std::deque<History::Point>& points, uint64_t after) {
  std::string text;
  for (const History::Point& point : points) {
    if (std::cmp_greater(point.end, after)) text.append(text.empty() ? "" : ",").append(point.json);
  }
  return "[" + text + "]";
}

}  // namespace

std::string DashboardReport(const MonitoredParts& server, std::string_view query_text) {
  Query query(query_text);
  const std::shared_ptr<const State> state = server.core.state();
  Json report = {{"version", SIGMILL_VERSION},
                 {"now", absl::ToUnixMillis(absl::Now())},
                 {"started", absl::ToUnixMillis(server.started)},
                 {"open", state->policy->open},
                 {"health", HealthOf(server, *state)},
                 {"queued", server.core.engine().unanswered().items}};
  std::string points;
  server.history.Read([&](const History::View& view) {
    History::Span recent;
    for (const History::Span& second : view.last_seconds) recent.Merge(second);
    report["recentSeconds"] = recent.seconds();
    report["recent"] = ToJson(recent.totals);
    report["total"] = ToJson(view.since_start.totals);
    report["devices"] = DevicesOf(server.core.engine(), recent);
    report["refusals"] = RefusalsOf(view.since_start);
    report["callers"] = CallersOf(*state->policy, view.since_start, recent, query);
    report["keys"] = KeysOf(*state->keys, view.since_start, query);
    const uint64_t after = query.Number("after");
    points = R"({"seconds":)" + PointsAfter(view.seconds, after) + R"(,"tens":)" +
             PointsAfter(view.tens, after);
  });
  return points + "," + report.dump(-1, ' ', true, Json::error_handler_t::replace).substr(1);
}

}  // namespace sigmill::server
