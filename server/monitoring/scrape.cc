#include "server/monitoring/scrape.h"

#include "absl/strings/str_replace.h"
#include "base/swap.h"
#include "server/monitoring/readings.h"

namespace sigmill::server {
namespace {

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
                 std::chrono::duration<double>(health.lag).count(), {{"part", health.part}});
  }
  const std::shared_ptr<const State> state = reloader.state().get();
  for (const auto& [name, key] : state->keys->keys()) {
    for (const auto& [number, version] : key.versions) {
      readings.Add("sigmill_key_info", "1 for each version of each key.", 1,
                   {{"algorithm", std::string(Name(version.pair->algorithm()))},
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

void ReadCallers(const Policy& policy, const Activity& activity, Readings& readings) {
  const auto label = [](const std::string& name) {
    return absl::StrReplaceAll(name, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
  };
  const auto add = [&](const std::string& name, const Caller& caller) {
    const auto found = activity.callers.find(name);
    const CallCounts counts = found != activity.callers.end() ? found->second : CallCounts();
    const std::string own = label(name);
    readings.Add("sigmill_caller_calls_total", "Calls answered.", counts.calls, {{"caller", own}});
    readings.Add("sigmill_caller_signatures_total", "Signatures released.", counts.signatures,
                 {{"caller", own}});
    if (!caller.quota) return;
    readings.Add("sigmill_caller_quota", "Its signatures a second.", caller.quota->per_second,
                 {{"caller", own}});
  };
  add("", {});
  for (const auto& [name, caller] : policy.callers) add(name, caller);
  for (const auto& [whose, refusals] : activity.refusals) {
    const std::string caller = label(whose.first);
    const Refusals::Count count = refusals.total();
    readings.Add("sigmill_refused_calls_total", "Calls that failed.", count.calls,
                 {{"caller", caller}, {"cause", Name(whose.second)}});
    readings.Add("sigmill_refused_items_total", "Their items, and those refused one by one.",
                 count.items, {{"caller", caller}, {"cause", Name(whose.second)}});
  }
}

prometheus::MetricFamily FamilyOf(const Latencies& times) {
  prometheus::ClientMetric series;
  series.histogram = {times.count(), times.sum(), {}};
  uint64_t so_far = 0;
  for (int i = 0; i <= Latencies::kBounds; ++i) {
    series.histogram.bucket.push_back(
        {so_far += times.counts()[i], i < Latencies::kBounds ? Latencies::Bound(i) : INFINITY});
  }
  return {"sigmill_signing_duration_seconds",
          "Time inside the server, of the calls that sign.",
          prometheus::MetricType::Histogram,
          {series}};
}

void ReadResources(const Watched& server, Readings& readings) {
  const Memory& memory = server.core.memory();
  readings.Add("sigmill_memory_budget_bytes", "The whole budget of memory.", server.budget.memory);
  readings.Add("sigmill_call_memory_limit_bytes", "The share of it that is for calls.",
               memory.total());
  readings.Add("sigmill_call_memory_bytes", "What calls hold of that.", memory.held());
  readings.Add("sigmill_call_memory_refusals_total",
               "Times that a call was shed, or a stream had to wait, for lack of it.",
               memory.refusals());
  for (const auto& [port, listener] :
       {std::pair("grpc", &server.grpc), {"http", &server.http}, {"api", server.api}}) {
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

std::string Scrape(const Watched& server) {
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
  for (const prometheus::MetricFamily& family : core.metrics().Collect()) readings.Add(family);
  server.history.Read([&](const History::View& view) {
    ReadCallers(*core.state()->policy, view.since_start, readings);
    readings.Add(FamilyOf(view.since_start.totals.signing_time));
  });
  return readings.Page();
}

}  // namespace sigmill::server
