// How tests steer the CUDA simulator, and what they can learn from it. See docs/testing.md.
#pragma once

#include <cuda_runtime.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace simt {

// Without a Reset, seed, devices and sms come from SIMT_SEED, SIMT_DEVICES and SIMT_SMS.
struct Config {
  uint64_t seed = 1;
  int devices = 1;
  int sms = 2;
  size_t memory_bytes = size_t{64} << 20;  // of each device; so little keeps a chunk short
  cudaError_t driver = cudaSuccess;        // or why there is none
  bool count = false;                      // whether to keep Counters, which is slow
  bool slow = false;   // whether a query finds work that has not run, and leaves it
  bool trace = false;  // whether to keep each kernel's Trace
};

// Starts over. All memory, streams and events that exist become invalid.
void Reset(const Config& config = {});

// The driver comes or goes. As in CUDA, a runtime that has once missed it never looks again.
void SetDriver(cudaError_t driver);

// The misuse of CUDA that has been seen. Each also goes to standard error, and fails its call; one
// in a kernel leaves the device with a sticky error.
std::vector<std::string> Violations();

// Sees each call into the runtime before it acts. What it returns, unless cudaSuccess, is the
// call's result. cudaErrorIllegalAddress and cudaErrorLaunchFailure stick to the device, and kBlock
// keeps the call from returning until Resume.
inline constexpr auto kBlock = static_cast<cudaError_t>(998);
struct Call {
  std::string_view name;
  int device;
};
void InterceptCalls(std::function<cudaError_t(const Call&)> interceptor);

// Hashes of what each thread of a launch did: every load and store, by instruction and address, and
// in code compiled with -fsanitize-coverage=trace-pc, every basic block. No value goes into them.
struct Trace {
  void operator+=(const Trace& other) {
    whole += other.whole;
    before_first_store += other.before_first_store;
  }
  uint64_t whole = 0;
  uint64_t before_first_store = 0;  // each thread's, to global memory
};

// The argument of a launch, if it is of that kernel.
template <class Argument>
const Argument* ArgumentOf(const KernelCall& call, void (*kernel)(Argument)) {
  if (call.entry != reinterpret_cast<void (*)()>(kernel)) return nullptr;
  return reinterpret_cast<const Argument*>(call.argument);
}

// Of shared memory.
struct Counters {
  uint64_t wavefronts = 0;
  uint64_t bank_conflicts = 0;  // wavefronts beyond the fewest that the requests' sizes allow
};

// Sees each kernel as its turn comes, and again when it has run. Device memory is open to it, so it
// can corrupt a result. Returning true beforehand hangs the stream until Resume.
struct KernelEvent {
  template <class Argument>
  [[nodiscard]] const Argument* As(void (*kernel)(Argument)) const {
    return ArgumentOf(call, kernel);
  }
  const KernelCall& call;
  int device;
  bool has_run;
  Trace trace = {};
};
void WatchKernels(std::function<bool(const KernelEvent&)> watcher);

// Sees a block each time that all of its threads are at a __syncthreads, as a watcher of kernels
// does. The trace and the counters are of the stretch since the last one.
struct BarrierEvent {
  const KernelCall& call;
  unsigned block;
  unsigned number;  // the block has passed this many before
  Trace trace;
  Counters counters;
};
using BarrierWatcher = std::function<void(const BarrierEvent&)>;
void WatchBarriers(BarrierWatcher watcher);

// Makes the device finish at once, for timing the host. From now on `kernel` is called in the place
// of each kernel, and memsets do nothing. With null, it only stops guarding device memory, which
// takes long on a large device.
void StandIn(std::function<void(const KernelCall&)> kernel);
std::chrono::nanoseconds StandInTime();  // the processor time that the device has taken since

// Lets hung streams and blocked calls go on, and runs all work that is queued.
void Resume();

// Shows every live allocation, and the shared memory as the last block left it.
enum class Space : uint8_t { kDevice, kPinned, kShared };
void InspectMemory(const std::function<void(Space, std::span<const uint8_t>)>& inspect);

// The same shared memory, for a watcher.
std::span<const uint8_t> SharedMemory();

// Of all launches since the last call, but for what a watcher of barriers has seen.
Counters TakeCounters();

}  // namespace simt
