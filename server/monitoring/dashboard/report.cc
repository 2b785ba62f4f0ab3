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
constexpr size_t kMostVersions = 6;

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

  // In lower case.
  std::string Search(const std::string& name) {
    return absl::AsciiStrToLower(FromBase64(values_[name]).value_or(""));
  }

  // One page of the rows, by falling weight. Those of equal weight keep their order.
  template <class Row>
  Json Page(const std::string& name, const std::vector<Row>& found, auto weigh, auto describe) {
    std::vector<std::pair<decltype(weigh(found[0])), const Row*>> ranked;
    ranked.reserve(found.size());
    for (const Row& row : found) ranked.emplace_back(weigh(row), &row);
    std::ranges::sort(ranked, [](const auto& a, const auto& b) {
      return a.first != b.first ? a.first > b.first : a.second < b.second;
    });
    const size_t last_page = (std::max<size_t>(found.size(), 1) - 1) / kRowsInAPage * kRowsInAPage;
    const size_t from = std::min<size_t>(Number(name + "_from"), last_page);
    Json rows = Json::array();
    for (const auto& [weight, row] :
         ranked | std::views::drop(from) | std::views::take(kRowsInAPage)) {
      rows.push_back(describe(*row));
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

bool NameHas(const std::string& name, const std::string& wanted) {
  return wanted.empty() || absl::StrContains(absl::AsciiStrToLower(name), wanted);
}

Json ToJson(std::optional<double> value) { return value ? Json(*value) : Json(); }

Json ToJson(absl::Time time) {
  return time != absl::UnixEpoch() ? Json(absl::ToUnixMillis(time)) : Json();
}

Json ToJson(const GpuHealth& health) {
  return {{"memoryUsed", ToJson(health.memory_used_bytes)},
          {"memory", ToJson(health.memory_total_bytes)},
          {"celsius", ToJson(health.celsius)},
          {"watts", ToJson(health.watts)},
          {"wattsLimit", ToJson(health.watts_limit)},
          {"corrected", ToJson(health.corrected_errors)},
          {"uncorrected", ToJson(health.uncorrected_errors)},
          {"throttled", health.throttled}};
}

Json ToJson(const CallCounts& counts) {
  return {{"calls", counts.calls},
          {"items", counts.items},
          {"refusedCalls", counts.refused_calls},
          {"refusedItems", counts.refused_items},
          {"signatures", counts.signatures},
          {"verifications", counts.verifications}};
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
    return each.first != state.sealing_key &&
           std::ranges::any_of(each.second.versions,
                               [](const auto& version) { return version.second.signs(); });
  };
  Json json = {{"ready", server.ready()},
               {"draining", server.draining()},
               {"canSign", server.core.CanSign()},
               {"aKeySigns", std::ranges::any_of(state.keys->keys(), signs)},
               {"hasKeys", !state.keys->keys().empty()},
               {"hasAudit", audit != nullptr},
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

Json DevicesOf(const Engine& engine, const History::View& view, const History::Span& recent) {
  Json json = Json::array();
  for (const BackendStatus& now : engine.backends()) {
    const BackendStatus before = recent.Before(now.device);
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
    if (view.gpu_health.contains(now.device))
      json.back()["health"] = ToJson(view.gpu_health.at(now.device));
  }
  return json;
}

Json RefusalsOf(const Counts& counts, Query& query) {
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
  return query.Page(
      "refusals", rows,
      [&](const Row& row) {
        return std::pair(std::min(row.what->second.last_seen, lately), row.what->second.items);
      },
      [](const Row& row) {
        const auto& [key, count] = *row.what;
        return Json{{"cause", Name(row.whose->second)},
                    {"caller", row.whose->first},
                    {"key", key ? Json(*key) : Json()},
                    {"calls", count.calls},
                    {"items", count.items},
                    {"lastSeen", absl::ToUnixMillis(count.last_seen)}};
      });
}

Json CallersOf(const Policy& policy, const History::View& view, const History::Span& recent,
               Query& query) {
  const std::map<std::string, Caller> anyone = {{"", {}}};
  const std::string wanted = query.Search("callers");
  std::vector<const std::pair<const std::string, Caller>*> found;
  for (const auto& each : policy.open ? anyone : policy.callers) {
    if (NameHas(each.first, wanted)) found.push_back(&each);
  }
  const auto weigh = [&](const auto* each) {
    const CallCounts now = CountOf(recent.callers, each->first);
    const CallCounts all = CountOf(view.since_start.callers, each->first);
    return std::tuple(now.signatures + now.verifications, all.signatures + all.verifications,
                      all.items);
  };
  return query.Page("callers", found, weigh, [&](const auto* each) {
    const auto& [name, caller] = *each;
    const History::Usage usage = view.UsageOf(name, query.Number("range"));
    return Json{
        {"name", name},
        {"recent", ToJson(CountOf(recent.callers, name))},
        {"range", {{"signatures", usage.signatures}, {"verifications", usage.verifications}}},
        {"total", ToJson(CountOf(view.since_start.callers, name))},
        {"quota", caller.quota ? Json(caller.quota->per_second) : Json()}};
  });
}

std::string_view StateOf(const keys::Key& key, uint32_t number) {
  const auto gone = key.gone.find(number);
  return gone != key.gone.end() ? gone->second.state() : key.StateOf(key.versions.at(number));
}

Json VersionOf(const keys::Key& key, uint32_t number) {
  Json json = {{"number", number}, {"state", StateOf(key, number)}};
  if (!key.versions.contains(number)) return json;
  const keys::KeyVersion& version = key.versions.at(number);
  json["times"] = {
      {"made", ToJson(version.created.value_or(absl::UnixEpoch()))},
      {"retired", ToJson(version.marks.retired_at)},
      {"disabled", ToJson((version.marks.disabled ? version.marks : key.marks).disabled_at)}};
  return json;
}

// A search finds the keys whose names contain it, and the versions whose states start with it.
Json KeysOf(const keys::KeyDirectory& directory, const Counts& counts, const History::Span& recent,
            Query& query) {
  constexpr size_t kShortestState = 3;
  absl::flat_hash_map<std::string, uint64_t> signatures;
  for (const auto& [kind, items] : counts.items_done) {
    if (std::get<bool>(kind)) signatures[std::get<std::string>(kind)] += items;
  }
  const std::string wanted = query.Search("keys");
  const auto numbers_of = [&](const std::string& name, const keys::Key& key) {
    std::set<uint32_t> numbers = key.numbers();
    if (NameHas(name, wanted)) return numbers;
    std::erase_if(numbers, [&](uint32_t number) {
      return wanted.size() < kShortestState || !StateOf(key, number).starts_with(wanted);
    });
    return numbers;
  };
  std::vector<const std::pair<const std::string, keys::Key>*> found;
  for (const auto& each : directory.keys()) {
    if (NameHas(each.first, wanted) || !numbers_of(each.first, each.second).empty())
      found.push_back(&each);
  }
  const auto weigh = [&](const auto* each) {
    return std::pair(CountOf(recent.keys, each->first), CountOf(signatures, each->first));
  };
  return query.Page("keys", found, weigh, [&](const auto* each) {
    const auto& [name, key] = *each;
    const std::set<uint32_t> numbers = numbers_of(name, key);
    Json versions = Json::array();
    for (const uint32_t number : numbers | std::views::reverse | std::views::take(kMostVersions)) {
      versions.push_back(VersionOf(key, number));
    }
    const keys::KeyVersion* const current = key.current();
    return Json{{"name", name},
                {"algorithm", current != nullptr ? Name(current->public_key->algorithm) : ""},
                {"versions", versions},
                {"olderVersions", numbers.size() - versions.size()},
                {"signatures", CountOf(signatures, name)}};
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
    report["secondsWithRefusals"] = std::ranges::count_if(
        view.last_seconds,
        [](const History::Span& second) { return second.totals.calls.refused_items != 0; });
    report["recent"] = ToJson(recent.totals);
    report["total"] = ToJson(view.since_start.totals);
    report["devices"] = DevicesOf(server.core.engine(), view, recent);
    report["refusals"] = RefusalsOf(view.since_start, query);
    report["callers"] = CallersOf(*state->policy, view, recent, query);
    report["keys"] = KeysOf(*state->keys, view.since_start, recent, query);
    const uint64_t after = query.Number("after");
    points = R"({"seconds":)" + PointsAfter(view.seconds, after) + R"(,"tens":)" +
             PointsAfter(view.tens, after);
  });
  return points + "," + report.dump(-1, ' ', true, Json::error_handler_t::replace).substr(1);
}

}  // namespace sigmill::server
