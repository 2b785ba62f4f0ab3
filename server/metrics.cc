#include "server/metrics.h"

#include <prometheus/gauge.h>
#include <prometheus/text_serializer.h>

#include <vector>

namespace sigmill::server {
namespace {

using prometheus::BuildCounter;
using prometheus::BuildGauge;

void Count(prometheus::Family<prometheus::Counter>& family, const std::string& key,
           Algorithm algorithm, const Outcome& outcome) {
  if (!outcome.status.ok()) return;
  for (const Outcome::Share& share : outcome.shares) {
    family
        .Add({{"key", key},
              {"algorithm", std::string(Name(algorithm))},
              {"backend", std::string(share.backend)}})
        .Increment(static_cast<double>(share.items));
  }
}

// The engine keeps its own numbers, which are read at each scrape.
std::vector<prometheus::MetricFamily> EngineMetrics(const Engine& engine) {
  prometheus::Registry registry;
  const std::vector<BackendStatus> backends = engine.backends();
  const auto add = [&](auto builder, const char* name, const char* help, auto member) {
    auto& family = builder.Name(name).Help(help).Register(registry);
    for (const BackendStatus& status : backends) {
      family.Add({{"backend", status.backend}, {"device", status.device}})
          .Increment(static_cast<double>(status.*member));
    }
  };
  add(BuildGauge(), "sigmill_backend_up", "1 while the device is in service.",
      &BackendStatus::in_service);
  add(BuildGauge(), "sigmill_backend_needs_restart",
      "1 if only a restart can bring the device back.", &BackendStatus::needs_restart);
  add(BuildCounter(), "sigmill_backend_failures_total",
      "Times that the device was taken out of service.", &BackendStatus::failures);
  add(BuildCounter(), "sigmill_backend_failover_items_total",
      "Items that the device gave back unanswered.", &BackendStatus::failed_over_items);
  add(BuildCounter(), "sigmill_backend_wrong_results_total",
      "Batches held back by the sample check or by verify-after-sign.",
      &BackendStatus::wrong_results);
  const auto set = [&](const char* name, const char* help, size_t value) {
    BuildGauge().Name(name).Help(help).Register(registry).Add({}).Set(static_cast<double>(value));
  };
  set("sigmill_queue_items", "Items of the requests that are accepted and not yet answered.",
      engine.unanswered_items());
  set("sigmill_gpu_idle_streams", "GPU streams that are waiting for work.",
      engine.idle_gpu_streams());
  return registry.Collect();
}

}  // namespace

Metrics::Metrics(const Engine& engine)
    : engine_(engine),
      signatures_(BuildCounter()
                      .Name("sigmill_signatures_total")
                      .Help("Signatures made.")
                      .Register(registry_)),
      verifications_(BuildCounter()
                         .Name("sigmill_verifications_total")
                         .Help("Signatures checked, whether valid or not.")
                         .Register(registry_)) {}

void Metrics::CountSignatures(const std::string& key, Algorithm algorithm, const Outcome& outcome) {
  Count(signatures_, key, algorithm, outcome);
}

void Metrics::CountVerifications(const std::string& key, Algorithm algorithm,
                                 const Outcome& outcome) {
  Count(verifications_, key, algorithm, outcome);
}

std::string Metrics::Scrape() const {
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(registry_.Collect()) + serializer.Serialize(EngineMetrics(engine_));
}

}  // namespace sigmill::server
