// Keeps one GPU at work: a thread for each stream, and a supervisor that takes the device out of
// service at its first fault, and brings it back if it can pass the self-test again.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "host/cuda/gpu.h"
#include "host/key_cache.h"
#include "host/options.h"
#include "host/runner.h"
#include "host/work_queue.h"

namespace sigmill {

class GpuService {
 public:
  // The CPU back end makes the self-test's keys, and signs the samples.
  GpuService(int ordinal, const EngineOptions& options, WorkQueue& queue, CpuBackend& cpu,
             KeyCache& cpu_keys)
      : ordinal_(ordinal), options_(options), queue_(queue), cpu_(cpu), cpu_keys_(cpu_keys) {}

  // The queue must be closed first.
  ~GpuService();

  // Opens the device and tests it. With `cpu_threads`, it also returns the crossover against them.
  Result<size_t> Open(std::optional<int> cpu_threads);

  // What fills all streams. Valid between a successful Open and Start.
  [[nodiscard]] size_t saturating_items() const {
    return session_->runners.size() * session_->appetite.most;
  }

  // Starts serving if Open succeeded, and otherwise starts trying again.
  void Start(const Result<size_t>& opened);

  void ForgetKeys() { forget_keys_ = true; }

  [[nodiscard]] BackendStatus status() const;

 private:
  // All that an error spoils. The members are destroyed in the order that they need.
  struct Session {
    std::unique_ptr<cuda::Gpu> gpu;
    std::unique_ptr<KeyCache> keys;
    std::vector<std::unique_ptr<Runner>> runners;
    Appetite appetite;
  };

  void Supervise();
  void EnterService();
  void Serve(Runner& runner);
  void Fail(const Error& error);

  // Returns false if the engine is stopping.
  bool Sleep(std::chrono::milliseconds duration);

  const int ordinal_;
  const EngineOptions& options_;
  WorkQueue& queue_;
  CpuBackend& cpu_;
  KeyCache& cpu_keys_;

  KeyCacheCounts key_counts_;
  std::unique_ptr<Session> session_;
  std::thread supervisor_;
  std::atomic<bool> out_of_service_ = true;
  std::atomic<bool> forget_keys_ = false;
  std::atomic<bool> needs_restart_ = false;
  std::atomic<uint64_t> failures_ = 0;
  std::atomic<uint64_t> failed_over_items_ = 0;
  std::atomic<uint64_t> wrong_results_ = 0;

  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
};

}  // namespace sigmill
