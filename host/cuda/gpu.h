// The CUDA back end, one for each device. This header needs no CUDA Toolkit. A program links one of
// three implementations: the real runtime, the simulator's, or one that reports that there is none.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>

#include "kernels/pipeline.h"
#include "mldsa/backend.h"

namespace sigmill::cuda {

inline constexpr std::string_view kName = "cuda";

// A size of 0 is derived from the device's properties (sizes.h).
struct Options {
  uint32_t streams = 0;            // how many workers the engine should run
  uint32_t slots = 0;              // the most messages in a chunk
  uint32_t keys = 0;               // prepared keys that the device can hold
  uint32_t full_load = 0;          // messages at once that make full use of the device
  size_t pinned_bytes = SIZE_MAX;  // that derived sizes keep to, on all devices together
  std::chrono::milliseconds hang_timeout{10'000};    // for a stream to finish its work
  std::chrono::milliseconds driver_timeout{20'000};  // for any other call to return

  // For benchmarks and tests. The first two follow the load unless they are set.
  uint32_t block_warps = 0;
  uint32_t block_messages = 0;
  uint32_t block_attempts = kernels::kWarp;  // in a round
  uint32_t block_shared_bytes = 0;           // at least
  kernels::Pipeline (*pipeline)(Algorithm) = nullptr;

  // Hears of a wipe that fails when nobody waits for it. The next use would fail too, but none may
  // come.
  std::function<void(const Error&)> on_failed_wipe = nullptr;
};

struct SigningCounts {
  uint64_t chunks = 0;
  uint64_t signatures = 0;
  uint64_t attempts = 0;
};

// It gives the device a batch in as few chunks as it can, and waits for each.
class GpuWorker : public Worker {
 public:
  // Signatures that lie in this pinned memory go to and from the device without a copy on the CPU.
  // After an error, the device may yet write to them for as long as it is not Idle.
  virtual void UseDirectly(Bytes pinned) = 0;

  // For a self-test: while this is on, a few messages take several rounds and refill their block.
  virtual void UseTinyLaunch(bool on) = 0;

  // Since the last call.
  virtual SigningCounts TakeCounts() = 0;
};

// Each worker has a stream of its own, so the copies of one overlap the kernels of the others.
// After an error the back end is spent: destroy it, and open the device again.
class Gpu : public Backend {
 public:
  [[nodiscard]] std::string_view name() const final { return kName; }

  virtual Result<std::unique_ptr<GpuWorker>> NewGpuWorker() = 0;
  Result<std::unique_ptr<Worker>> NewWorker() final {
    Result<std::unique_ptr<GpuWorker>> worker = NewGpuWorker();
    SIGMILL_TRY(worker);
    return *std::move(worker);
  }

  // Such as "NVIDIA H100 (sm_90, 132 SMs)".
  [[nodiscard]] virtual const std::string& description() const = 0;

  // Such as "0000:3B:00.0".
  [[nodiscard]] virtual const std::string& bus_id() const = 0;

  // With every size filled in.
  [[nodiscard]] virtual const Options& options() const = 0;

  // Pinned memory that all devices can use. It may outlive the back end, and is kept until the
  // process ends if a stream has been abandoned.
  virtual Result<std::shared_ptr<uint8_t[]>> AllocatePinned(size_t bytes) = 0;

  // Whether no stream has work left. The destructor never waits for a hung stream or a blocked
  // call: if there is one, it abandons all of the back end's memory.
  [[nodiscard]] virtual bool Idle() = 0;
};

// By default the driver has eight hardware queues, and streams that share one hold each other up.
// A program calls this before it starts a thread; a library leaves the choice to its user.
inline void AskForQueues() {
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);  // NOLINT(concurrency-mt-unsafe)
}

// Whether a back end has been destroyed while a stream hung or a call was blocked. The runtime's
// own exit handlers could then wait for that stream, so the process should end without them.
bool HasAbandonedStreams();

// At least 1, or why there is no device. With `again`, a later call may yet find one, unless the
// error needs a restart.
Result<int> CountDevices(const Options& options = {}, bool again = false);

// Whether the machine shows signs of a GPU that is meant for this process, working or not.
bool GpuIsExpected();

Result<std::unique_ptr<Gpu>> OpenDevice(int ordinal, const Options& options = {});

}  // namespace sigmill::cuda
