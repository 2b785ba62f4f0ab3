#include "server/core/counting/activity.h"

#include "absl/time/clock.h"

namespace sigmill::server {

void CallCounts::Merge(const CallCounts& more) {
  calls += more.calls;
  items += more.items;
  refused_calls += more.refused_calls;
  refused_items += more.refused_items;
  signatures += more.signatures;
}

void Totals::Merge(const Totals& more) {
  calls.Merge(more.calls);
  std::ranges::transform(refused_items, more.refused_items, refused_items.begin(), std::plus());
  for (const auto& [backend, made] : more.signatures) signatures[backend] += made;
  verifications += more.verifications;
  signing_time.Merge(more.signing_time);
  queue_time.Add(more.queue_time);
  compute_time.Add(more.compute_time);
  for (const auto& [backend, items] : more.batch_items) batch_items[backend].Add(items);
}

namespace {

void AddTo(Refusals::Count& count, const Refusals::Count& more) {
  count = {count.calls + more.calls, count.items + more.items,
           std::max(count.last_seen, more.last_seen)};
}

}  // namespace

// The key that was seen longest ago gives way.
void Refusals::Add(const Key& key, const Count& more) {
  constexpr size_t kMostKeys = 4;
  AddTo(by_key_[key], more);
  if (by_key_.size() - by_key_.count(std::nullopt) <= kMostKeys) return;
  const auto oldest =
      std::ranges::min_element(by_key_.upper_bound(std::nullopt), by_key_.end(), {},
                               [](const auto& each) { return each.second.last_seen; });
  AddTo(by_key_[std::nullopt], by_key_.extract(oldest).mapped());
}

Refusals::Count Refusals::total() const {
  Count all;
  for (const auto& [key, count] : by_key_) AddTo(all, count);
  return all;
}

void Activity::AddCall(const AuditRecord& call, std::optional<double> seconds) {
  static const std::string nobody;
  const std::string& caller = call.caller ? *call.caller : nobody;
  CallCounts own = {1, std::max<uint64_t>(call.count, 1)};
  const auto refuse = [&](Cause cause, uint64_t calls, uint64_t items) {
    refusals[{caller, cause}].Add(call.key, {calls, items, absl::Now()});
    totals.refused_items[static_cast<size_t>(cause)] += items;
    own.refused_calls += calls;
    own.refused_items += items;
  };
  if (call.outcome.ok()) {
    for (const auto& [cause, items] : call.failed_by_cause) refuse(cause, 0, items);
    if (seconds) {
      own.signatures = call.count - call.failed;
      totals.signing_time.Add(*seconds);
    }
  } else {
    refuse(CauseOf(call.outcome), 1, own.items);
  }
  totals.calls.Merge(own);
  callers[caller].Merge(own);
}

void Activity::Merge(const Activity& more) {
  totals.Merge(more.totals);
  for (const auto& [caller, counts] : more.callers) callers[caller].Merge(counts);
  for (const auto& [whose, each] : more.refusals) {
    for (const auto& [key, count] : each.by_key()) refusals[whose].Add(key, count);
  }
  for (const auto& [key, made] : more.signatures_by_key) signatures_by_key[key] += made;
}

}  // namespace sigmill::server
