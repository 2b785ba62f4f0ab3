// The simulated machine behind the runtime's API. Work is only queued; it runs when the host asks
// whether it has.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <list>
#include <string>
#include <variant>
#include <vector>

#include "tests/simt/grid.h"
#include "tests/simt/memory.h"
#include "tests/simt/simt.h"

namespace simt {

struct Copy {
  void* to;
  const void* from;
  size_t size;
  cudaMemcpyKind kind;
};
struct Fill {
  void* to;
  int value;
  size_t size;
};
using Work = std::variant<Grid, Copy, Fill>;

}  // namespace simt

struct CUstream_st {
  int device = 0;
  std::deque<simt::Work> queue;
  uint64_t completed = 0;
  bool hung = false;
  bool resumed = false;  // the first in the queue has hung once
};

struct CUevent_st {
  int device = 0;
  cudaStream_t stream = nullptr;
  uint64_t after = 0;   // this much of the stream's work
  bool sleeps = false;  // whoever waits for it
};

namespace simt {

template <class T>
bool Contains(const std::list<T>& list, const T* item) {
  return std::ranges::any_of(list, [&](const T& other) { return &other == item; });
}

template <class T>
void Remove(std::list<T>& list, const T* item) {
  list.remove_if([&](const T& other) { return &other == item; });
}

struct Machine {
  explicit Machine(const Config& chosen)
      : config(chosen), random(chosen.seed), sticky(chosen.devices, cudaSuccess) {}

  cudaError_t Violation(cudaError_t error, const std::string& what);

  // Whether the work keeps to memory that exists, and that its device may use.
  cudaError_t Validate(const Work& work, int device);
  cudaError_t Enqueue(CUstream_st& stream, const Work& work);

  // Brings the stream up to `goal`. Other streams get turns in between, now and then.
  cudaError_t Advance(CUstream_st& stream, uint64_t goal);
  cudaError_t Drain(CUstream_st& stream);

  // Freeing memory waits for all of the device's work.
  cudaError_t Synchronize(int device, const std::string& call);

  Config config;
  cudaError_t runtime_failure = cudaSuccess;  // it finds no driver once, and never looks again
  std::mt19937_64 random;
  std::vector<cudaError_t> sticky;  // by device
  DeviceMemory memory;
  std::list<std::vector<uint8_t>> pinned;
  std::list<CUstream_st> streams;
  std::list<CUevent_st> events;
  std::vector<std::string> violations;
  std::function<cudaError_t(const Call&)> interceptor;
  std::function<bool(const KernelEvent&)> watcher;
  std::function<void(const KernelCall&)> stand_in;
  std::chrono::nanoseconds stand_in_time{};
  Counters counters;
  BarrierWatcher barrier_watcher;

 private:
  void Step(CUstream_st& stream);
  void RunKernel(const Grid& grid);
};

inline thread_local int current_device = 0;

// These take the one lock over all of the simulator.
void WithMachine(const std::function<void(Machine&)>& body);

// What all calls have in common: a missing driver, sticky errors, and injected faults.
using Body = std::function<cudaError_t(Machine&)>;
cudaError_t Api(const char* name, int device, const Body& body);

// The same, but it waits for Resume and tries again for as long as the body is not ready.
cudaError_t WaitingApi(const char* name, int device, const Body& body);

cudaError_t StreamApi(const char* name, cudaStream_t stream, const Body& body);

}  // namespace simt
