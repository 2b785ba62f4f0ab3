#include "server/monitoring/history.h"

#include <condition_variable>
#include <nlohmann/json.hpp>

#include "absl/time/clock.h"
#include "base/thread_name.h"

namespace sigmill::server {
namespace {

constexpr size_t kLastSeconds = 10;
constexpr size_t kSecondPoints = 300;
constexpr size_t kTenPoints = 360;

template <class T>
void Push(std::deque<T>& ring, T newest, size_t most) {
  ring.push_back(std::move(newest));
  if (ring.size() > most) ring.pop_front();
}

// To microseconds, which keeps an hour's points short.
double Rounded(double seconds) { return std::round(seconds * 1e6) / 1e6; }

// It has counts, not rates, and leaves out what has not happened.
History::Point PointOf(const History::Span& span, int64_t end) {
  const Totals& totals = span.totals;
  nlohmann::json point = {{"end", end}, {"seconds", span.seconds()}};
  for (const auto& [backend, made] : totals.signatures)
    point["signatures"][std::string(backend)] = made;
  if (totals.verifications != 0) point["verifications"] = totals.verifications;
  for (size_t cause = 0; cause < kCauses.size(); ++cause) {
    if (totals.refused_items[cause] != 0)
      point["refused"][kCauses[cause].name] = totals.refused_items[cause];
  }
  if (const Latencies& time = totals.signing_time; time.count != 0) {
    point["latency"] = {
        {"p50", time.Quantile(0.5)}, {"p99", time.Quantile(0.99)}, {"p99.9", time.Quantile(0.999)}};
  }
  if (totals.staged_calls != 0) {
    point["calls"] = totals.staged_calls;
    point["sent"] = totals.sent_bytes;
    point["sentOnOne"] = span.one_connection_bytes;
    for (size_t i = 0; i < kStageNames.size(); ++i)
      point["stages"][kStageNames[i]] = Rounded(Seconds(totals.stages[i]));
  }
  for (const auto& [part, seconds] : span.busy_seconds) point["busy"][part] = Rounded(seconds);
  for (size_t i = 0; i < kLimitNames.size(); ++i) {
    if (span.limited_seconds[i] != 0)
      point["limits"][kLimitNames[i]] = Rounded(span.limited_seconds[i]);
  }
  for (const auto& [backend, items] : totals.batch_items)
    point["batches"][std::string(backend)] = items.Mean();
  return {end, point.dump()};
}

}  // namespace

void History::Span::Merge(const Span& later) {
  if (devices_before.empty()) devices_before = later.devices_before;
  length += later.length;
  totals.Merge(later.totals);
  for (const auto& [caller, counts] : later.callers) callers[caller].Merge(counts);
  for (const auto& [key, items] : later.keys) keys[key] += items;
  for (const auto& [part, seconds] : later.busy_seconds) busy_seconds[part] += seconds;
  std::ranges::transform(limited_seconds, later.limited_seconds, limited_seconds.begin(),
                         std::plus());
  one_connection_bytes += later.one_connection_bytes;
}

BackendStatus History::Span::Before(const std::string& device) const {
  const auto found = std::ranges::find(devices_before, device, &BackendStatus::device);
  return found != devices_before.end() ? *found : BackendStatus();
}

History::Usage History::View::UsageOf(const std::string& caller, uint64_t range) const {
  Usage sum;
  const auto found = usage.find(caller);
  if (found == usage.end()) return sum;
  for (const Usage& each : found->second) {
    if (each.ten < (samples - std::min(samples, range)) / 10) continue;
    sum.signatures += each.signatures;
    sum.verifications += each.verifications;
  }
  return sum;
}

History::History(Core& core, bool tells_connections_apart)
    : core_(core),
      tells_connections_apart_(tells_connections_apart),
      second_{.devices_before = core.engine().backends()},
      thread_(std::bind_front(&History::Run, this)) {}

void History::Read(absl::FunctionRef<void(const View&)> read) {
  const std::lock_guard lock(mutex_);
  Gather();
  read({since_start_, sampled_, last_seconds_, seconds_, tens_, usage_, samples_,
        gpu_health_.Latest(core_.engine().backends())});
}

void History::Run(const std::stop_token& stop) {
  NameThisThread("history");
  std::condition_variable_any never;
  std::unique_lock lock(mutex_);
  serving_threads_.TakeBusiest();
  for (Clock::time_point start = Clock::now(); !stop.stop_requested();) {
    never.wait_until(lock, stop, start + std::chrono::seconds(1), [] { return false; });
    const Clock::time_point now = Clock::now();
    Gather();
    EndSecond(now - std::exchange(start, now));
  }
}

void History::Gather() {
  for (Counts& more : core_.TakeCounts()) {
    since_start_.Merge(more);
    for (const auto& [connection, bytes] : more.sent_by_connection)
      sent_by_connection_[connection] += bytes;
    for (const auto& [kind, items] : more.items_done)
      second_.keys[std::get<std::string>(kind)] += items;
    for (const auto& [caller, counts] : more.callers) {
      if (counts.signatures + counts.verifications == 0) continue;
      std::deque<Usage>& own = usage_[caller];
      if (own.empty() || own.back().ten != samples_ / 10)
        Push(own, {samples_ / 10}, kTenPoints + 1);
      own.back().signatures += counts.signatures;
      own.back().verifications += counts.verifications;
    }
    second_.Merge({.totals = more.totals, .callers = std::move(more.callers)});
  }
}

void History::Measure(const std::vector<BackendStatus>& devices) {
  const double seconds = second_.seconds();
  const auto share_of = [&](const std::string& part, double busy) {
    return (second_.busy_seconds[part] = std::min(busy, seconds)) / seconds;
  };
  Utilisation use;
  if (const auto busy = serving_threads_.TakeBusiest())
    use.serving_thread = share_of("serving", *busy);
  std::map<std::string, GpuHealth> health = gpu_health_.Latest(devices);
  for (const BackendStatus& now : devices) {
    const BackendStatus before = second_.Before(now.device);
    const double busy = share_of(now.device, now.busy_seconds - before.busy_seconds);
    if (now.backend != cuda::kName) {
      use.cpu_workers = busy;
    } else if (now.in_service) {
      use.gpus.push_back({busy, (now.working_seconds - before.working_seconds) / seconds,
                          std::ranges::any_of(health[now.device].throttled,
                                              [](const auto& why) { return why.second; })});
    }
  }
  for (const auto& [connection, bytes] : std::exchange(sent_by_connection_, {})) {
    if (!tells_connections_apart_ || bytes == 0) continue;
    second_.one_connection_bytes =
        std::max(second_.one_connection_bytes, static_cast<double>(bytes));
    use.busiest_connection =
        second_.one_connection_bytes / static_cast<double>(second_.totals.sent_bytes);
  }
  if (const std::optional<Limit> limit = LimitOf(second_.totals, seconds, use)) {
    second_.limited_seconds[static_cast<size_t>(*limit)] = seconds;
  }
}

void History::EndSecond(Clock::duration length) {
  second_.length = length;
  std::vector<BackendStatus> devices = core_.engine().backends();
  Measure(devices);
  last_end_ =
      std::max(absl::ToUnixMillis(absl::Now()), last_end_ + 1);  // the clock may be set back
  Push(seconds_, PointOf(second_, last_end_), kSecondPoints);
  Span brief = {.length = length,
                .busy_seconds = second_.busy_seconds,
                .limited_seconds = second_.limited_seconds,
                .one_connection_bytes = second_.one_connection_bytes};
  sampled_.Merge(brief);
  brief.totals = second_.totals;
  ten_.Merge(brief);
  Push(last_seconds_, std::exchange(second_, {.devices_before = std::move(devices)}), kLastSeconds);
  if (++samples_ % 10 == 0) Push(tens_, PointOf(std::exchange(ten_, {}), last_end_), kTenPoints);
  if (samples_ % 3600 == 0) ForgetWhatIsGone();
}

// Or else callers and keys that come and go would pile up. What they were refused stays for a day.
void History::ForgetWhatIsGone() {
  const std::shared_ptr<const State> state = core_.state();
  const auto gone = [&](const std::string& caller) {
    return !caller.empty() && !state->policy->callers.contains(caller);
  };
  absl::erase_if(since_start_.callers, [&](const auto& each) { return gone(each.first); });
  std::erase_if(usage_, [&](const auto& each) { return gone(each.first); });
  std::erase_if(since_start_.refusals, [&](const auto& each) {
    return gone(each.first.first) && each.second.total().last_seen < absl::Now() - absl::Hours(24);
  });
  absl::erase_if(since_start_.items_done, [&](const auto& each) {
    const auto& key = std::get<std::string>(each.first);
    return !key.empty() && !state->keys->keys().contains(key);
  });
}

}  // namespace sigmill::server
