// Finds the GPUs that the engine is to use, at start-up, or when they are wanted or their driver
// comes.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "host/gpu/backoff.h"
#include "host/gpu/service.h"

namespace sigmill {

class GpuFleet {
 public:
  explicit GpuFleet(GpuContext context)
      : context_(std::move(context)), backoff_(context_.options.gpu_retry_delay) {}

  // The queue must be closed first.
  ~GpuFleet();

  // It fails only for what was asked for by name.
  Result<> Start();

  // In the place of that, if nothing was: on a thread of its own, at the first call.
  void StartInBackground();

  [[nodiscard]] std::vector<BackendStatus> statuses() const;

  // Whether the machine seems to have a GPU, which the driver does not offer.
  [[nodiscard]] bool lacks_driver() const { return lacks_driver_; }

 private:
  Result<> StartEach(const std::vector<int>& ordinals);
  void NoteAbsence(const Error& why);
  void AwaitDriver();

  const GpuContext context_;
  mutable std::mutex mutex_;
  std::list<GpuService> gpus_;
  std::atomic<bool> lacks_driver_ = false;
  Backoff backoff_;
  std::once_flag begun_;
  std::thread waiter_;
};

}  // namespace sigmill
