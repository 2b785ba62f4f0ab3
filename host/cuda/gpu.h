// The CUDA back end, one for each device. This header needs no CUDA Toolkit. A program links one of
// three implementations: the real runtime, the simulator's, or one that reports that there is none.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "kernels/pipeline.h"
#include "mldsa/backend.h"

namespace sigmill::cuda {

// A size of 0 is derived from the device's properties.
struct Options {
  uint32_t streams = 0;       // how many workers the engine should run
  uint32_t slots = 0;         // attempts in a round, on one stream
  uint32_t speculate_to = 0;  // see kernels::Policy
  uint32_t max_width = 0;
  uint32_t keys = 0;  // prepared keys that the device can hold
  std::chrono::milliseconds hang_timeout{10'000};
  kernels::Pipeline (*pipeline)(Algorithm) = nullptr;  // rival kernels, for benchmarks
};

class GpuWorker : public Worker {
 public:
  // Sign calls this, if set, each time it is about to wait for the device.
  std::function<void()> meanwhile;
};

// Each worker has a stream of its own, so the copies of one overlap the kernels of the others.
// After an error the back end is spent: destroy it, and open the device again.
class Gpu : public Backend {
 public:
  [[nodiscard]] std::string_view name() const final { return "cuda"; }

  virtual Result<std::unique_ptr<GpuWorker>> NewGpuWorker() = 0;
  Result<std::unique_ptr<Worker>> NewWorker() final {
    Result<std::unique_ptr<GpuWorker>> worker = NewGpuWorker();
    SIGMILL_TRY(worker);
    return *std::move(worker);
  }

  // Such as "NVIDIA H100 (sm_90, 132 SMs)".
  [[nodiscard]] virtual const std::string& description() const = 0;

  // With every size filled in.
  [[nodiscard]] virtual const Options& options() const = 0;

  // How many messages a worker sends to the device at once.
  [[nodiscard]] virtual uint32_t chunk() const = 0;

  // Whether no stream has work left. The destructor never waits for a hung stream: if one is still
  // busy, it abandons all of the back end's memory.
  [[nodiscard]] virtual bool Idle() = 0;
};

// Whether a back end has been destroyed while a stream hung. The runtime's own exit handlers could
// then wait for that stream, so the process should end without them.
bool HasAbandonedStreams();

// At least 1, or why there is no device.
Result<int> CountDevices();

Result<std::unique_ptr<Gpu>> OpenDevice(int ordinal, const Options& options = {});

}  // namespace sigmill::cuda
