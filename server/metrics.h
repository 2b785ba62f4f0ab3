// What /metrics shows. Label values come from the key directory and the engine, never from callers.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/registry.h>

#include <string>

#include "host/engine.h"

namespace sigmill::server {

class Metrics {
 public:
  explicit Metrics(const Engine& engine);

  void CountSignatures(const std::string& key, Algorithm algorithm, const Outcome& outcome);

  // `key` is empty for a public key that the caller sent.
  void CountVerifications(const std::string& key, Algorithm algorithm, const Outcome& outcome);

  // In Prometheus's text format.
  [[nodiscard]] std::string Scrape() const;

 private:
  const Engine& engine_;
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& signatures_;
  prometheus::Family<prometheus::Counter>& verifications_;
};

}  // namespace sigmill::server
