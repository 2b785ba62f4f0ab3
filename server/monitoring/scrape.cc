#include "server/monitoring/scrape.h"

#include <prometheus/text_serializer.h>

#include "base/swap.h"

namespace sigmill::server {
namespace {

// prometheus-cpp's families, filled directly. Its registry would be a second copy of the counts.
class Readings {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  // A name that ends in _total is a counter's, and any other a gauge's.
  void Add(std::string_view name, const char* help, auto value, Labels labels = {}) {
    using enum prometheus::MetricType;
    auto& series =
        NewSeries(name, help, name.ends_with("_total") ? Counter : Gauge, std::move(labels));
    series.counter.value = series.gauge.value = static_cast<double>(value);
  }

  template <const auto& Bounds>
  void Add(std::string_view name, const char* help, const Histogram<Bounds>& values,
           Labels labels = {}) {
    auto& histogram =
        NewSeries(name, help, prometheus::MetricType::Histogram, std::move(labels)).histogram;
    histogram.sample_sum = values.sum;
    for (size_t i = 0; i < values.buckets.size(); ++i) {
      histogram.bucket.push_back(
          {histogram.sample_count += values.buckets[i], i < Bounds.size() ? Bounds[i] : INFINITY});
    }
  }

  [[nodiscard]] std::string Page() const {
    return prometheus::TextSerializer().Serialize(families_);
  }

 private:
  prometheus::ClientMetric& NewSeries(std::string_view name, const char* help,
                                      prometheus::MetricType type, Labels labels) {
    const auto [place, is_new] = places_.emplace(name, families_.size());
    if (is_new) families_.push_back({std::string(name), help, type, {}});
    prometheus::ClientMetric& series = families_[place->second].metric.emplace_back();
    series.label = std::move(labels);
    return series;
  }

  std::map<std::string_view, size_t> places_;
  std::vector<prometheus::MetricFamily> families_;
};

void ReadEngine(const Engine& engine, Readings& readings) {
  for (const BackendStatus& device : engine.backends()) {
    const auto add = [&](const char* name, const char* help, uint64_t value) {
      readings.Add(name, help, value, {{"backend", device.backend}, {"device", device.device}});
    };
    add("sigmill_backend_up", "1 while the device is in service.", device.in_service);
    add("sigmill_backend_needs_restart", "1 if only a restart can bring the device back.",
        device.needs_restart);
    add("sigmill_backend_failures_total", "Times that the device was taken out of service.",
        device.failures);
    add("sigmill_backend_failover_items_total", "Items that the device gave back unanswered.",
        device.failed_over_items);
    add("sigmill_backend_wrong_results_total",
        "Batches held back by the sample check or by verify-after-sign.", device.wrong_results);
    add("sigmill_key_cache_hits_total", "Times that a key was found prepared.",
        device.key_cache_hits);
    add("sigmill_key_cache_misses_total", "Times that a key had to be prepared.",
        device.key_cache_misses);
    add("sigmill_key_cache_evictions_total", "Prepared keys that made room for others.",
        device.key_cache_evictions);
    readings.Add("sigmill_backend_busy_seconds_total",
                 "It gains one each second while all of the device works.", device.busy_seconds,
                 {{"backend", device.backend}, {"device", device.device}});
    if (device.backend != cuda::kName) continue;
    add("sigmill_gpu_rounds_total", "Chunks that were signed, each in one launch.", device.chunks);
    add("sigmill_gpu_attempts_total", "Attempts at a signature in those chunks.", device.attempts);
    add("sigmill_gpu_slots_total", "The attempts that those chunks had room for.", device.slots);
    add("sigmill_gpu_signatures_total", "Signatures that those chunks gave.", device.signatures);
  }
  const QueueLimits held = engine.unanswered();
  readings.Add("sigmill_queue_items",
               "Items of the requests that are accepted and not yet answered.", held.items);
  readings.Add("sigmill_queue_bytes", "The memory that those hold.", held.bytes);
  readings.Add("sigmill_queue_limit_items", "The most items that the queue takes.",
               engine.queue_limits().items);
  readings.Add("sigmill_gpus_in_service", "GPUs that are in service.",
               std::ranges::count_if(engine.backends(), [](const BackendStatus& device) {
                 return device.backend == cuda::kName && device.in_service;
               }));
  readings.Add("sigmill_gpu_idle_streams", "GPU streams that are waiting for work.",
               engine.idle_gpu_streams());
  readings.Add("sigmill_gpu_driver_missing",
               "1 while the machine seems to have a GPU that the driver does not offer.",
               engine.lacks_gpu_driver());
}

void ReadState(const Reloader& reloader, Readings& readings) {
  for (const Watcher::Health& health : reloader.health()) {
    for (const bool ok : {true, false}) {
      readings.Add("sigmill_reloads_total", "Attempts to reload.",
                   ok ? health.successes : health.failures,
                   {{"part", health.part}, {"result", ok ? "success" : "failure"}});
    }
    readings.Add("sigmill_reload_ok", "0 while the part runs on an older state than its files'.",
                 health.ok, {{"part", health.part}});
    readings.Add("sigmill_reload_lag_seconds", "Since the part was last known to match its files.",
                 Seconds(health.lag), {{"part", health.part}});
  }
  const std::shared_ptr<const State> state = reloader.state().get();
  for (const auto& [name, key] : state->keys->keys()) {
    for (const auto& [number, version] : key.versions) {
      readings.Add("sigmill_key_info", "1 for each version of each key.", 1,
                   {{"algorithm", std::string(Name(version.public_key->algorithm))},
                    {"key", name},
                    {"state", key.StateOf(version)},
                    {"version", std::to_string(number)}});
    }
  }
  const auto expiry = [&](const char* certificate, absl::Time time) {
    readings.Add("sigmill_certificate_expiry_timestamp_seconds", "When the certificate expires.",
                 absl::ToUnixSeconds(time), {{"certificate", certificate}});
  };
  if (const auto tls = reloader.tls().get()) expiry("server", tls->expiry);
  if (state->authorities != nullptr) expiry("client_ca", state->authorities->expiry());
}

void ReadCallers(const Policy& policy, const Counts& counts, Readings& readings) {
  const auto add = [&](const std::string& name, const Caller& caller) {
    const auto found = counts.callers.find(name);
    const CallCounts own = found != counts.callers.end() ? found->second : CallCounts();
    readings.Add("sigmill_caller_calls_total", "Calls answered.", own.calls, {{"caller", name}});
    readings.Add("sigmill_caller_signatures_total", "Signatures released.", own.signatures,
                 {{"caller", name}});
    readings.Add("sigmill_caller_verifications_total", "Signatures checked.", own.verifications,
                 {{"caller", name}});
    if (!caller.quota) return;
    readings.Add("sigmill_caller_quota", "Its signatures a second.", caller.quota->per_second,
                 {{"caller", name}});
  };
  add("", {});
  for (const auto& [name, caller] : policy.callers) add(name, caller);
  for (const auto& [whose, refusals] : counts.refusals) {
    const std::string& caller = whose.first;
    const Refusals::Count count = refusals.total();
    readings.Add("sigmill_refused_calls_total", "Calls that failed.", count.calls,
                 {{"caller", caller}, {"cause", Name(whose.second)}});
    readings.Add("sigmill_refused_items_total", "Their items, and those refused one by one.",
                 count.items, {{"caller", caller}, {"cause", Name(whose.second)}});
  }
}

void ReadCalls(const Counts& counts, Readings& readings) {
  // rate() misses the event that creates a series, and these are the ones to be woken for.
  auto calls = counts.calls;
  for (const Method method : {Method::kSign, Method::kSignBatch, Method::kSignStream,
                              Method::kSignPacked, Method::kSignJwt}) {
    using enum absl::StatusCode;
    for (const absl::StatusCode code : {kOk, kInternal, kUnavailable}) calls[{method, code}];
  }
  for (const auto& [kind, count] : calls) {
    readings.Add(
        "sigmill_calls_total",
        "Calls answered. A stream counts for each reply, and once if it fails.", count,
        {{"code", absl::StatusCodeToString(kind.second)}, {"method", MethodName(kind.first)}});
  }
  for (const auto& [method, times] : counts.call_times) {
    readings.Add("sigmill_call_duration_seconds",
                 "From a request to its reply, for the calls that succeed.", times,
                 {{"method", MethodName(method)}});
  }
  readings.Add("sigmill_signing_duration_seconds",
               "Time inside the server, of the calls that sign.", counts.totals.signing_time);
  readings.Add("sigmill_failed_items_total", "Items of batches that were refused one by one.",
               counts.items_failed);
}

void ReadWork(const Counts& counts, Readings& readings) {
  for (const auto& [kind, items] : counts.items_done) {
    const auto& [signing, key, algorithm, backend] = kind;
    readings.Add(signing ? "sigmill_signatures_total" : "sigmill_verifications_total",
                 signing ? "Signatures made." : "Signatures checked, whether valid or not.", items,
                 {{"algorithm", std::string(Name(algorithm))},
                  {"backend", std::string(backend)},
                  {"key", key}});
  }
  for (const auto& [backend, sizes] : counts.totals.batch_items) {
    readings.Add("sigmill_batch_items", "Items in each batch that a back end ran.", sizes,
                 {{"backend", std::string(backend)}});
  }
  readings.Add("sigmill_queue_duration_seconds", "Until a worker takes a request's first item.",
               counts.totals.queue_time);
  readings.Add("sigmill_compute_duration_seconds", "From then until its last item is done.",
               counts.totals.compute_time);
  auto dropped = counts.items_dropped;
  for (const auto& [why, reason] :
       {std::pair(Drop::kQueueFull, "queue"), {Drop::kQuota, "quota"}}) {
    readings.Add("sigmill_shed_items_total", "Items refused for a full queue or a spent quota.",
                 dropped[why], {{"reason", reason}});
  }
  for (const auto& [why, reason] :
       {std::pair(Drop::kDeadline, "deadline"), {Drop::kCancelled, "cancelled"}}) {
    readings.Add("sigmill_expired_items_total",
                 "Queued items dropped because nobody waited for them any more.", dropped[why],
                 {{"reason", reason}});
  }
}

void ReadLimits(const History::View& view, Readings& readings) {
  const Totals& totals = view.since_start.totals;
  for (size_t i = 0; i < kStageNames.size(); ++i) {
    readings.Add("sigmill_stage_seconds_total",
                 "Where the time of calls that sign or verify has gone.", Seconds(totals.stages[i]),
                 {{"stage", kStageNames[i]}});
  }
  readings.Add("sigmill_stage_calls_total", "Those calls.", totals.staged_calls);
  readings.Add("sigmill_sent_bytes_total", "Their replies.", totals.sent_bytes);
  readings.Add("sigmill_busiest_connection_sent_bytes_total",
               "Those bytes that went on each second's busiest connection.",
               view.sampled.one_connection_bytes);
  if (view.sampled.busy_seconds.contains("serving")) {
    readings.Add(
        "sigmill_serving_thread_busy_seconds_total",
        "Time in which each second's busiest serving thread has run, or waited for a core.",
        view.sampled.busy_seconds.at("serving"));
  }
  for (size_t i = 0; i < kLimitNames.size(); ++i) {
    readings.Add("sigmill_limited_seconds_total", "Time in which this has held the rate back.",
                 view.sampled.limited_seconds[i], {{"limit", kLimitNames[i]}});
  }
}

void ReadGpuHealth(const std::string& device, const GpuHealth& health, Readings& readings) {
  const auto add = [&](const char* name, const char* help, std::optional<double> value,
                       Readings::Labels labels = {}) {
    labels.insert(labels.begin(), {{"backend", std::string(cuda::kName)}, {"device", device}});
    if (value) readings.Add(name, help, *value, std::move(labels));
  };
  add("sigmill_gpu_memory_used_bytes", "By all programs.", health.memory_used_bytes);
  add("sigmill_gpu_memory_bytes", "All that it has.", health.memory_total_bytes);
  add("sigmill_gpu_temperature_celsius", "Of its die.", health.celsius);
  add("sigmill_gpu_power_watts", "What it draws.", health.watts);
  add("sigmill_gpu_power_limit_watts", "What it may draw.", health.watts_limit);
  for (const auto& [kind, errors] : {std::pair("corrected", health.corrected_errors),
                                     {"uncorrected", health.uncorrected_errors}}) {
    add("sigmill_gpu_ecc_errors_total", "Since the driver was loaded.", errors, {{"kind", kind}});
  }
  for (const auto& [reason, is] : health.throttled) {
    add("sigmill_gpu_throttled", "1 while its clocks are held down.", is ? 1 : 0,
        {{"reason", reason}});
  }
}

void ReadResources(const MonitoredParts& server, Readings& readings) {
  const Memory& memory = server.core.memory();
  readings.Add("sigmill_memory_budget_bytes", "The whole budget of memory.", server.budget.memory);
  readings.Add("sigmill_call_memory_limit_bytes", "The share of it that is for calls.",
               memory.total());
  readings.Add("sigmill_call_memory_bytes", "What calls hold of that.", memory.held());
  readings.Add("sigmill_call_memory_refusals_total",
               "Times that a call was shed, or a stream had to wait, for lack of it.",
               memory.refusals());
  for (const auto& [port, listener] :
       {std::pair("grpc", &server.grpc), {"http", &server.monitoring}, {"api", server.api}}) {
    if (listener == nullptr) continue;
    const Listener::Counts counts = listener->counts();
    readings.Add("sigmill_connections", "Connections that are open.", counts.open,
                 {{"port", port}});
    readings.Add("sigmill_connections_limit", "The most that may be.", counts.most,
                 {{"port", port}});
    for (const auto& [reason, count] : {std::pair("displaced", counts.displaced),
                                        {"refused", counts.refused},
                                        {"memory", counts.greedy}}) {
      readings.Add("sigmill_connections_dropped_total",
                   "Connections that were closed for lack of room.", count,
                   {{"port", port}, {"reason", reason}});
    }
  }
}

}  // namespace

std::string Scrape(const MonitoredParts& server) {
  const Core& core = server.core;
  Readings readings;
  readings.Add("sigmill_build_info", "1, with the version.", 1, {{"version", SIGMILL_VERSION}});
  readings.Add("sigmill_start_time_seconds", "When the server started.",
               absl::ToUnixSeconds(server.started));
  readings.Add("sigmill_ready", "1 while /readyz says so.", server.ready());
  readings.Add("sigmill_draining", "1 once it has been told to stop.", server.draining());
  readings.Add("sigmill_memory_locked", "1 while it is kept out of swap.", IsKeptOutOfSwap());
  readings.Add("sigmill_open_streams", "SignStream, SignPacked and SignLarge calls that are open.",
               core.streams().size());
  if (const AuditLog* const audit = core.audit()) {
    readings.Add("sigmill_audit_up", "1 while the audit log can be written.", !audit->failing());
    readings.Add("sigmill_audit_lost_records_total", "Calls that could not be logged.",
                 audit->lost_records());
    if (audit->seals()) {
      readings.Add("sigmill_audit_key_up", "0 while its key cannot seal the audit log.",
                   !audit->key_failing());
    }
  }
  ReadEngine(core.engine(), readings);
  ReadState(server.reloader, readings);
  ReadResources(server, readings);
  server.history.Read([&](const History::View& view) {
    ReadCallers(*core.state()->policy, view.since_start, readings);
    ReadCalls(view.since_start, readings);
    ReadWork(view.since_start, readings);
    ReadLimits(view, readings);
    for (const auto& [device, health] : view.gpu_health) ReadGpuHealth(device, health, readings);
  });
  return readings.Page();
}

}  // namespace sigmill::server
