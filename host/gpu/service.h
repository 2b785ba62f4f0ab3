// Keeps one GPU at work: a thread for each stream, and a supervisor that takes the device out of
// service at its first fault, and brings it back if it can pass the self-test again.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "host/cuda/gpu.h"
#include "host/gpu/backoff.h"
#include "host/gpu/occupancy.h"
#include "host/gpu/sample_check.h"
#include "host/queue/buffer_pool.h"
#include "host/queue/scheduler.h"
#include "host/worker/key_cache.h"

namespace sigmill {

// The parts of the engine that each GPU works with.
struct GpuContext {
  const EngineOptions& options;
  Scheduler& scheduler;
  BufferPool& buffers;
  CpuBackend& cpu;  // makes the self-test's keys, and signs the samples
  KeyCache& cpu_keys;
  std::function<void(size_t items)> grow;  // the engine can keep that many more items busy
};

class GpuService {
 public:
  // It is one of `gpus`.
  GpuService(int ordinal, size_t gpus, const GpuContext& context);

  // The queue must be closed first.
  ~GpuService();

  // Opens and tests the device, and starts serving. If that fails, it goes on trying.
  Result<> Start();

  [[nodiscard]] BackendStatus status() const;

 private:
  // All that an error spoils. The members are destroyed in the order that they need.
  struct Session {
    // By stream. One that hangs, or whose call is blocked, may yet wake and write to these.
    std::vector<std::vector<SignatureBuffer>> quarantined;

    std::unique_ptr<cuda::Gpu> gpu;
    std::vector<std::unique_ptr<cuda::GpuWorker>> workers;
    std::vector<std::unique_ptr<Worker>> samplers;  // on the CPU, one for each
    std::unique_ptr<KeyCache> keys;
    size_t keys_for_each = 0;
  };

  Result<> Open();
  Result<> EnterService();
  void Supervise();
  void Feed(size_t stream);
  void GiveBack(size_t stream, const Batch& batch);
  void Fail(const Error& error);
  void Log(Severity severity, const std::string& news) const;

  const int ordinal_;
  const size_t gpus_;
  const GpuContext& context_;
  std::optional<GpuCapacity> share_;  // once it has been in service

  // One stream's fault puts the others' results in doubt too, so from then on nothing is released.
  std::atomic<bool> out_of_service_ = true;

  SampleBudget sample_budget_;
  KeyCacheCounts key_counts_;
  std::unique_ptr<Session> session_;
  std::atomic<uint64_t> failed_over_items_ = 0;
  std::atomic<uint64_t> wrong_results_ = 0;
  std::atomic<uint64_t> chunks_ = 0;
  std::atomic<uint64_t> attempts_ = 0;
  std::atomic<uint64_t> signatures_ = 0;
  std::atomic<uint64_t> empty_slots_ = 0;
  std::atomic<bool> needs_restart_ = false;
  std::atomic<uint64_t> failures_ = 0;
  Occupancy occupancy_;
  std::string bus_id_;
  std::atomic<bool> has_bus_id_ = false;  // after which that does not change
  Backoff backoff_;
  std::thread supervisor_;
};

}  // namespace sigmill
