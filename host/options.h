// How the engine is set up, and what it reports about itself.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.h"
#include "cpu_fallback/cpu_backends.h"
#include "host/cuda/gpu.h"

namespace sigmill {

struct QueueLimits {
  size_t items = 0;
  size_t bytes = 0;  // of messages and signatures
};

// For a program that bounds what it submits.
inline constexpr QueueLimits kUnboundedQueue = {SIZE_MAX / 4, SIZE_MAX / 4};

inline constexpr int kMaxThreads = 4096;
inline constexpr int kMaxGpuStreams = 16;
inline constexpr int kMaxGpuSlots = 1 << 16;

// About as long as CUDA takes to start.
inline constexpr std::chrono::seconds kGpuStartTime{1};

// What EngineOptions::backend may be.
std::vector<std::string> BackendChoices();

struct EngineOptions {
  // "auto" routes and fails over. A back end that is named does all the work, or none.
  std::string backend = "auto";
  int threads = 0;  // CPU workers; 0 for one on each core, of which few run beside a GPU

  std::vector<int> gpus;     // empty for all that are visible
  size_t gpu_min_batch = 8;  // the CPU signs fewer sooner
  cuda::Options cuda;

  // For a program that may be short. Under "auto", with no GPU named, it starts on the CPU. The
  // GPUs start in the background, once all workers have been busy this long with batches that would
  // suit.
  std::chrono::milliseconds gpus_after{0};

  // For a server. Under "auto", if there is no GPU at the start, it goes on looking for one.
  bool await_gpus = false;

  std::chrono::milliseconds gpu_retry_delay{1000};  // doubles with each failure, up to 64 times

  // Unless set, all of a GPU's signatures are verified, and none of the CPU's.
  std::optional<bool> verify_after_sign;

  QueueLimits queue;              // a limit of 0 follows from the back ends
  size_t cpu_cached_keys = 1024;  // signing keys, and as many verifying keys

  Logger log = [](Severity, const std::string&) {};
  std::function<void(std::string_view backend, size_t items)> on_batch = [](std::string_view,
                                                                            size_t) {};
  std::function<Result<std::unique_ptr<CpuBackend>>(std::string_view)> new_cpu_backend =
      NewCpuBackend;
};

// Kept apart from the cache, which a GPU loses at each failure.
struct KeyCacheCounts {
  std::atomic<uint64_t> hits = 0;
  std::atomic<uint64_t> misses = 0;
  std::atomic<uint64_t> evictions = 0;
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
  uint64_t chunks = 0;             // that a GPU has signed
  uint64_t attempts = 0;           // in those chunks
  uint64_t slots = 0;              // the attempts that they had room for
  uint64_t signatures = 0;         // that they gave
  uint64_t key_cache_hits = 0;
  uint64_t key_cache_misses = 0;
  uint64_t key_cache_evictions = 0;
  double busy_seconds = 0;     // it gains one each second while all workers or all of the GPU work
  double working_seconds = 0;  // in which a GPU has had any work
  std::string bus_id = {};     // a GPU's place on the PCI bus, once it has been opened
};

// The ordinals that `options` names, or else all that are visible.
Result<std::vector<int>> GpusToUse(const EngineOptions& options);

}  // namespace sigmill
