#include "server/core/counting/metrics.h"

#include <algorithm>

namespace sigmill::server {
namespace {

using prometheus::BuildCounter;
using prometheus::BuildHistogram;
using Buckets = prometheus::Histogram::BucketBoundaries;

const Buckets kSeconds = {50e-6, 100e-6, 250e-6, 500e-6, 0.001, 0.0025, 0.005, 0.01, 0.025,
                          0.05,  0.1,    0.25,   0.5,    1,     2.5,    5,     10,   30};
const Buckets kItems = {1, 2, 4, 8, 16, 32, 64, 256, 1024, 4096, 16384, 65536};

template <class Builder>
auto& Register(Builder builder, prometheus::Registry& registry, const char* name,
               const char* help) {
  return builder.Name(name).Help(help).Register(registry);
}

double Seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace

Metrics::Metrics()
    : signatures_(
          Register(BuildCounter(), registry_, "sigmill_signatures_total", "Signatures made.")),
      verifications_(Register(BuildCounter(), registry_, "sigmill_verifications_total",
                              "Signatures checked, whether valid or not.")),
      calls_(Register(BuildCounter(), registry_, "sigmill_calls_total",
                      "Calls answered. A stream counts for each reply, and once if it fails.")),
      call_times_(Register(BuildHistogram(), registry_, "sigmill_call_duration_seconds",
                           "From a request to its reply, for the calls that succeed.")),
      batch_sizes_(Register(BuildHistogram(), registry_, "sigmill_batch_items",
                            "Items in each batch that a back end ran.")),
      queue_time_(Register(BuildHistogram(), registry_, "sigmill_queue_duration_seconds",
                           "Until a worker takes a request's first item.")
                      .Add({}, kSeconds)),
      compute_time_(Register(BuildHistogram(), registry_, "sigmill_compute_duration_seconds",
                             "From then until its last item is done.")
                        .Add({}, kSeconds)),
      failed_items_(Register(BuildCounter(), registry_, "sigmill_failed_items_total",
                             "Items of batches that were refused one by one.")
                        .Add({})) {
  auto& shed = Register(BuildCounter(), registry_, "sigmill_shed_items_total",
                        "Items refused for a full queue or a spent quota.");
  shed_ = {&shed.Add({{"reason", "queue"}}), &shed.Add({{"reason", "quota"}})};
  auto& expired = Register(BuildCounter(), registry_, "sigmill_expired_items_total",
                           "Queued items dropped because nobody waited for them any more.");
  expired_ = &expired.Add({{"reason", "deadline"}});
  cancelled_ = &expired.Add({{"reason", "cancelled"}});

  // rate() misses the event that creates a series, and these are the ones to be woken for.
  for (const Method method :
       {Method::kSign, Method::kSignBatch, Method::kSignStream, Method::kSignPacked}) {
    for (const char* code : {"OK", "INTERNAL", "UNAVAILABLE"}) {
      calls_.Add({{"method", kMethodNames[static_cast<size_t>(method)]}, {"code", code}});
    }
  }
}

void Metrics::Observations::Add(double value, const Buckets& bounds) {
  counts.resize(bounds.size() + 1);
  ++counts[std::ranges::lower_bound(bounds, value) - bounds.begin()];
  sum += value;
}

void Metrics::Observations::MoveTo(Histogram& series) const {
  if (!counts.empty()) series.ObserveMultiple(counts, sum);
}

void Metrics::CountCall(Method method, const AuditRecord& call, bool signs, Clock::duration time) {
  const bool ok = call.outcome.ok();  // quick refusals would flatter the percentiles
  shards_.WithOwn([&](Shard& own) {
    ++own.tally.calls[{method, call.outcome.code()}];
    if (ok) own.tally.call_times[method].Add(Seconds(time), kSeconds);
    own.activity().AddCall(call, signs ? std::optional(Seconds(time)) : std::nullopt);
  });
  if (ok && call.failed != 0) failed_items_.Increment(static_cast<double>(call.failed));
}

void Metrics::CountShed(Shed reason, size_t items) {
  shed_[static_cast<size_t>(reason)]->Increment(static_cast<double>(items));
}

void Metrics::CountBatch(std::string_view backend, size_t items) {
  shards_.WithOwn([&](Shard& own) {
    own.tally.batch_sizes[backend].Add(static_cast<double>(items), kItems);
    own.activity().totals.batch_items[backend].Add({static_cast<double>(items), 1});
  });
}

void Metrics::CountWork(bool signing, const std::string& key, Algorithm algorithm, size_t undone,
                        const Outcome& outcome) {
  if (!outcome.status.ok()) {
    if (absl::IsDeadlineExceeded(outcome.status)) expired_->Increment(static_cast<double>(undone));
    if (absl::IsCancelled(outcome.status)) cancelled_->Increment(static_cast<double>(undone));
    return;
  }
  shards_.WithOwn([&](Shard& own) {
    Activity& activity = own.activity();
    own.tally.queue_time.Add(Seconds(outcome.queue_time), kSeconds);
    own.tally.compute_time.Add(Seconds(outcome.compute_time), kSeconds);
    activity.totals.queue_time.Add({Seconds(outcome.queue_time), 1});
    activity.totals.compute_time.Add({Seconds(outcome.compute_time), 1});
    for (const Outcome::Share& share : outcome.shares) {
      own.tally.work[{signing, key, algorithm, share.backend}] += share.items;
      (signing ? activity.totals.signatures[share.backend] : activity.totals.verifications) +=
          share.items;
      if (signing) activity.signatures_by_key[key] += share.items;
    }
  });
}

std::vector<std::unique_ptr<Activity>> Metrics::TakeActivity() const {
  std::vector<std::unique_ptr<Activity>> taken;
  shards_.WithEach([&](Shard& shard) {
    if (shard.since != nullptr) taken.push_back(std::move(shard.since));
  });
  return taken;
}

std::vector<prometheus::MetricFamily> Metrics::Collect() const {
  const std::lock_guard lock(collecting_);  // or else one could miss what another has taken
  std::vector<Tally> taken;
  shards_.WithEach([&](Shard& shard) { taken.push_back(std::exchange(shard.tally, {})); });
  for (const Tally& tally : taken) MoveToSeries(tally);
  return registry_.Collect();
}

void Metrics::MoveToSeries(const Tally& tally) const {
  const auto name = [](Method method) { return kMethodNames[static_cast<size_t>(method)]; };
  for (const auto& [call, count] : tally.calls) {
    calls_.Add({{"method", name(call.first)}, {"code", absl::StatusCodeToString(call.second)}})
        .Increment(static_cast<double>(count));
  }
  for (const auto& [method, times] : tally.call_times) {
    times.MoveTo(call_times_.Add({{"method", name(method)}}, kSeconds));
  }
  for (const auto& [backend, sizes] : tally.batch_sizes) {
    sizes.MoveTo(batch_sizes_.Add({{"backend", std::string(backend)}}, kItems));
  }
  for (const auto& [work, items] : tally.work) {
    const auto& [signing, key, algorithm, backend] = work;
    (signing ? signatures_ : verifications_)
        .Add({{"key", key},
              {"algorithm", std::string(Name(algorithm))},
              {"backend", std::string(backend)}})
        .Increment(static_cast<double>(items));
  }
  tally.queue_time.MoveTo(queue_time_);
  tally.compute_time.MoveTo(compute_time_);
}

}  // namespace sigmill::server
