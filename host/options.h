// How the engine is set up, and what it reports about itself.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cpu_fallback/cpu_backends.h"
#include "host/cuda/gpu.h"

namespace sigmill {

enum class Severity : uint8_t { kInfo, kWarning, kError };

struct QueueLimits {
  size_t items = size_t{1} << 18;
  size_t bytes = size_t{1} << 30;  // of messages and signatures
};

struct EngineOptions {
  // "auto" routes and fails over. A back end that is named does all the work, or none.
  std::string backend = "auto";
  int threads = 0;  // CPU workers; 0 for one on each core that the process may use

  std::vector<int> gpus;                // empty for all that are visible
  std::optional<size_t> gpu_min_batch;  // measured at start-up unless set
  cuda::Options cuda;
  std::chrono::milliseconds gpu_retry_delay{1000};  // doubles with each failure, up to 64 times

  // Unless set, only deterministic signatures from a GPU are verified.
  std::optional<bool> verify_after_sign;

  QueueLimits queue;
  size_t cpu_cached_keys = 1024;  // signing keys, and as many verifying keys

  std::function<void(Severity, const std::string&)> log = [](Severity, const std::string&) {};
  std::function<Result<std::unique_ptr<CpuBackend>>(std::string_view)> new_cpu_backend =
      NewCpuBackend;
};

// A CPU back end or one GPU.
struct BackendStatus {
  std::string backend;
  std::string device;  // "cpu", or the GPU's ordinal
  bool in_service = false;
  bool needs_restart = false;
  uint64_t failures = 0;           // times that it was taken out of service
  uint64_t failed_over_items = 0;  // that it gave back unanswered
  uint64_t wrong_results = 0;      // batches stopped by the sample or by verify-after-sign
};

}  // namespace sigmill
