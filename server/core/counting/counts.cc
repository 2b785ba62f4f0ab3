#include "server/core/counting/counts.h"

#include "absl/time/clock.h"

namespace sigmill::server {

void CallCounts::Merge(const CallCounts& more) {
  calls += more.calls;
  items += more.items;
  refused_calls += more.refused_calls;
  refused_items += more.refused_items;
  signatures += more.signatures;
  verifications += more.verifications;
}

void Totals::Merge(const Totals& more) {
  calls.Merge(more.calls);
  std::ranges::transform(refused_items, more.refused_items, refused_items.begin(), std::plus());
  for (const auto& [backend, made] : more.signatures) signatures[backend] += made;
  verifications += more.verifications;
  signing_time.Merge(more.signing_time);
  queue_time.Merge(more.queue_time);
  compute_time.Merge(more.compute_time);
  for (const auto& [backend, items] : more.batch_items) batch_items[backend].Merge(items);
  std::ranges::transform(stages, more.stages, stages.begin(), std::plus());
  staged_calls += more.staged_calls;
  sent_bytes += more.sent_bytes;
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

void Counts::AddCall(Method method, const AuditRecord& call, bool signs, Clock::duration time,
                     bool verifies) {
  const std::string& caller = call.caller ? *call.caller : call.expired_caller;
  CallCounts own = {1, std::max<uint64_t>(call.count, 1)};
  const auto refuse = [&](Cause cause, uint64_t whole_calls, uint64_t items) {
    refusals[{caller, cause}].Add(call.key, {whole_calls, items, absl::Now()});
    totals.refused_items[static_cast<size_t>(cause)] += items;
    own.refused_calls += whole_calls;
    own.refused_items += items;
  };
  ++calls[{method, call.outcome.code()}];
  if (call.outcome.ok()) {
    call_times[method].Add(Seconds(time));
    items_failed += call.failed;
    for (const auto& [cause, items] : call.failed_by_cause) refuse(cause, 0, items);
    if (verifies) own.verifications = call.count - call.failed;
    if (signs) {
      own.signatures = call.count - call.failed;
      totals.signing_time.Add(Seconds(time));
    }
  } else {
    refuse(CauseOf(call.outcome), 1, own.items);
  }
  totals.calls.Merge(own);
  callers[caller].Merge(own);
}

void Counts::AddReply(const StageTimes& stages, size_t bytes, size_t connection) {
  std::ranges::transform(totals.stages, stages, totals.stages.begin(), std::plus());
  ++totals.staged_calls;
  totals.sent_bytes += bytes;
  sent_by_connection[connection] += bytes;
}

void Counts::AddWork(bool signing, const std::string& key, Algorithm algorithm, size_t undone,
                     const Outcome& outcome) {
  if (absl::IsDeadlineExceeded(outcome.status)) items_dropped[Drop::kDeadline] += undone;
  if (absl::IsCancelled(outcome.status)) items_dropped[Drop::kCancelled] += undone;
  if (!outcome.status.ok()) return;
  totals.queue_time.Add(Seconds(outcome.queue_time));
  totals.compute_time.Add(Seconds(outcome.compute_time));
  for (const auto& [backend, items] : outcome.shares) {
    items_done[{signing, key, algorithm, backend}] += items;
    (signing ? totals.signatures[backend] : totals.verifications) += items;
  }
}

void Counts::Merge(const Counts& more) {
  totals.Merge(more.totals);
  for (const auto& [caller, counts] : more.callers) callers[caller].Merge(counts);
  for (const auto& [whose, each] : more.refusals) {
    for (const auto& [key, count] : each.by_key()) refusals[whose].Add(key, count);
  }
  for (const auto& [kind, count] : more.calls) calls[kind] += count;
  for (const auto& [method, times] : more.call_times) call_times[method].Merge(times);
  for (const auto& [kind, items] : more.items_done) items_done[kind] += items;
  for (const auto& [why, items] : more.items_dropped) items_dropped[why] += items;
  items_failed += more.items_failed;
}

}  // namespace sigmill::server
