// Admits, queues, batches and routes all signing and verifying.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "host/options.h"
#include "host/queue/buffer_pool.h"
#include "host/queue/job.h"

namespace sigmill {

class CpuService;
class GpuFleet;
class Scheduler;

class Engine {
 public:
  // Chooses the back ends, runs their self-tests, and starts their threads.
  static absl::StatusOr<std::unique_ptr<Engine>> Start(EngineOptions options);

  // Finishes all accepted work first.
  ~Engine();

  // It waits for no worker. `done` is called if and only if this returns OK; for an empty request,
  // at once. A full queue gives RESOURCE_EXHAUSTED, with a hint of when to try again
  // (base/retry.h).
  absl::Status Submit(Request request, Done done, const Scheduling& scheduling = {});

  // The same for each. The workers find them all at once, and so fill their lanes.
  void Submit(std::span<Submission> group);

  // Whether Submit would now have room, so that a caller can shed work before preparing it.
  absl::Status CheckRoom(const Scheduling& scheduling, QueueLimits size);

  // Submits, and waits.
  Outcome Run(Request request);

  // For signatures that are to be verified. If they lie end to end in one of these, a GPU can read
  // them without a copy on the CPU.
  SignatureBuffer NewBuffer(size_t bytes) { return buffers_.New(bytes); }

  [[nodiscard]] std::vector<BackendStatus> backends() const;
  [[nodiscard]] QueueLimits unanswered() const;
  [[nodiscard]] QueueLimits queue_limits() const;
  [[nodiscard]] size_t idle_gpu_streams() const;

  // Whether it waits for the driver of a GPU that the machine seems to have.
  [[nodiscard]] bool lacks_gpu_driver() const;

  // How many items to keep submitted, so that no worker runs dry. It grows if a GPU comes late.
  [[nodiscard]] size_t saturating_items() const { return saturating_items_; }

 private:
  explicit Engine(EngineOptions options);

  absl::Status StartGpus();
  void Grow(size_t saturating_items);

  EngineOptions options_;
  BufferPool buffers_;
  const std::unique_ptr<Scheduler> scheduler_;
  std::mutex growing_;
  std::atomic<size_t> saturating_items_ = 0;
  std::unique_ptr<CpuService> cpu_;
  std::unique_ptr<GpuFleet> gpus_;
};

}  // namespace sigmill
