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
  if (totals.queue_time.count != 0) {
    point["times"] = {{"compute", totals.compute_time.Mean()}, {"queue", totals.queue_time.Mean()}};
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
}

History::History(Core& core)
    : core_(core),
      second_{.devices_before = core.engine().backends()},
      thread_(std::bind_front(&History::Run, this)) {}

void History::Read(absl::FunctionRef<void(const View&)> read) {
  const std::lock_guard lock(mutex_);
  Gather();
  read({since_start_, last_seconds_, seconds_, tens_});
}

void History::Run(const std::stop_token& stop) {
  NameThisThread("history");
  std::condition_variable_any never;
  std::unique_lock lock(mutex_);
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
    second_.Merge({.totals = more.totals, .callers = std::move(more.callers)});
  }
}

void History::EndSecond(Clock::duration length) {
  second_.length = length;
  last_end_ =
      std::max(absl::ToUnixMillis(absl::Now()), last_end_ + 1);  // the clock may be set back
  Push(seconds_, PointOf(second_, last_end_), kSecondPoints);
  ten_.Merge({.length = length, .totals = second_.totals});
  Push(last_seconds_, std::exchange(second_, {.devices_before = core_.engine().backends()}),
       kLastSeconds);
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
  std::erase_if(since_start_.refusals, [&](const auto& each) {
    return gone(each.first.first) && each.second.total().last_seen < absl::Now() - absl::Hours(24);
  });
  absl::erase_if(since_start_.items_done, [&](const auto& each) {
    const auto& key = std::get<std::string>(each.first);
    return !key.empty() && !state->keys->keys().contains(key);
  });
}

}  // namespace sigmill::server
