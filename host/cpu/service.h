// The CPU back end at work: a thread for each worker, and their prepared keys.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "base/sharded.h"
#include "host/queue/scheduler.h"
#include "host/worker/runner.h"

namespace sigmill {

class CpuService {
 public:
  static CpuWorkers WorkersFor(const EngineOptions& options);

  // The one that is named, or else the best that passes its self-test.
  static Result<std::unique_ptr<CpuBackend>> ChooseBackend(const EngineOptions& options);

  CpuService(std::unique_ptr<CpuBackend> backend, const EngineOptions& options,
             Scheduler& scheduler)
      : backend_(std::move(backend)), options_(options), scheduler_(scheduler) {}

  // Before Start. `then` is called once all workers have been busy for the options' `gpus_after`,
  // with batches that would suit a GPU.
  void WhenGpusWouldPay(std::function<void()> then);

  // Returns how many items keep the workers busy. They end when the scheduler closes.
  Result<size_t> Start();

  // For a batch that the scheduler has left to the thread that submitted it.
  void RunInline(const Batch& batch) { Run(*runners_.front(), batch); }

  [[nodiscard]] bool started() const { return !threads_.empty(); }
  [[nodiscard]] BackendStatus status() const;
  CpuBackend& backend() { return *backend_; }
  KeyCache& keys() { return keys_; }

 private:
  void Work(Runner& runner);
  void Run(Runner& runner, const Batch& batch);

  const std::unique_ptr<CpuBackend> backend_;
  const EngineOptions& options_;
  Scheduler& scheduler_;
  KeyCacheCounts key_counts_;
  KeyCache keys_{options_.cpu_cached_keys, key_counts_};
  std::atomic<uint64_t> wrong_results_ = 0;
  mutable Sharded<Clock::duration> worked_;  // by the workers' threads
  std::function<void()> start_gpus_;
  std::atomic<bool> gpus_deferred_ = false;
  std::atomic<Clock::rep> busy_time_ = 0;  // meanwhile
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<std::unique_ptr<Runner>> runners_;  // the first has no thread
  std::vector<std::jthread> threads_;
};

}  // namespace sigmill
