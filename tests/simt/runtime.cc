// The CUDA runtime's API. Work is only queued; it runs when the host asks whether it has.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <list>
#include <memory>
#include <mutex>
#include <utility>
#include <variant>

#include "tests/simt/grid.h"
#include "tests/simt/memory.h"
#include "tests/simt/simt.h"

struct CUstream_st {
  using Work = std::variant<simt::Grid, std::function<void()>>;
  int device = 0;
  std::deque<Work> queue;
  uint64_t completed = 0;
  bool hung = false;
  bool resumed = false;  // the first in the queue has hung once
};

struct CUevent_st {
  int device = 0;
  cudaStream_t stream = nullptr;
  uint64_t after = 0;  // this much of the stream's work
};

namespace simt {
namespace {

template <class T>
T FromEnvironment(const char* name, T otherwise) {
  const char* const text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text == nullptr ? otherwise : static_cast<T>(std::strtoull(text, nullptr, 10));
}

template <class T>
bool Contains(const std::list<T>& list, const T* item) {
  return std::ranges::any_of(list, [&](const T& other) { return &other == item; });
}

struct Machine {
  explicit Machine(const Config& chosen)
      : config(chosen), random(chosen.seed), sticky(chosen.devices, cudaSuccess) {}

  cudaError_t Violation(cudaError_t error, const std::string& what) {
    std::fprintf(stderr, "simt: %s\n", what.c_str());
    violations.push_back(what);
    return error;
  }

  [[nodiscard]] bool IsPinned(const void* pointer, size_t size) const {
    return std::ranges::any_of(pinned, [&](const std::vector<uint8_t>& bytes) {
      return Allocation{{const_cast<uint8_t*>(bytes.data()), bytes.size()}}.Holds(
          reinterpret_cast<uintptr_t>(pointer), size);
    });
  }

  [[nodiscard]] bool IsOnDevice(const void* pointer, size_t size, int device) const {
    const Allocation* found = memory.Find(reinterpret_cast<uintptr_t>(pointer), size);
    return found != nullptr && found->device == device;
  }

  cudaError_t Enqueue(cudaStream_t stream, CUstream_st::Work work) {
    stream->queue.push_back(std::move(work));
    return cudaSuccess;
  }

  // Runs the first piece of work in the stream, unless it hangs.
  void Step(CUstream_st& stream) {
    if (sticky[stream.device] != cudaSuccess) {
      // The context is ruined, and its work is dropped.
    } else if (const auto* grid = std::get_if<Grid>(&stream.queue.front())) {
      if (watcher && !std::exchange(stream.resumed, false)) {
        stream.hung = watcher({grid->call, stream.device, false});
        if (stream.hung) return;
      }
      Counters* const totals = config.count ? &counters[grid->call.entry] : nullptr;
      Trace trace;
      if (const auto violation =
              RunGrid(*grid, memory, random, totals, config.trace ? &trace : nullptr)) {
        sticky[stream.device] = Violation(cudaErrorIllegalAddress, *violation);
      } else if (watcher) {
        watcher({grid->call, stream.device, true, trace});
      }
    } else {
      std::get<1>(stream.queue.front())();
    }
    stream.queue.pop_front();
    ++stream.completed;
  }

  // Brings the stream up to `goal`. Other streams get turns in between, now and then.
  cudaError_t Advance(CUstream_st& stream, uint64_t goal) {
    if (stream.completed < goal && !stream.hung) {
      const DeviceMemory::Opened opened(memory);
      while (stream.completed < goal && !stream.hung) {
        auto& other =
            *std::next(streams.begin(), static_cast<ptrdiff_t>(random() % streams.size()));
        Step(random() % 4 == 0 && !other.queue.empty() && !other.hung ? other : stream);
      }
    }
    if (sticky[stream.device] != cudaSuccess) return sticky[stream.device];
    return stream.completed < goal ? cudaErrorNotReady : cudaSuccess;
  }

  cudaError_t Drain(CUstream_st& stream) {
    return Advance(stream, stream.completed + stream.queue.size());
  }

  // Freeing memory waits for all of the device's work.
  cudaError_t Synchronize(int device, const std::string& call) {
    for (CUstream_st& stream : streams) {
      if (stream.device == device && Drain(stream) == cudaErrorNotReady) {
        return Violation(cudaErrorUnknown, call + " would wait for ever on a hung stream");
      }
    }
    return sticky[device];
  }

  const Config config;
  std::mt19937_64 random;
  std::vector<cudaError_t> sticky;  // by device
  DeviceMemory memory;
  std::list<std::vector<uint8_t>> pinned;
  std::list<CUstream_st> streams;
  std::list<CUevent_st> events;
  std::vector<std::string> violations;
  std::function<cudaError_t(const Call&)> interceptor;
  std::function<bool(const KernelEvent&)> watcher;
  std::map<void (*)(), Counters> counters;
};

std::mutex mutex;  // over all of the simulator
Machine* the_machine = nullptr;
thread_local int current_device = 0;

template <class Body>
auto WithMachine(Body body) {
  const std::lock_guard lock(mutex);
  if (the_machine == nullptr) {
    the_machine = new Machine({.seed = FromEnvironment("SIMT_SEED", Config().seed),
                               .devices = FromEnvironment("SIMT_DEVICES", Config().devices),
                               .sms = FromEnvironment("SIMT_SMS", Config().sms)});
    if (const char* const file = std::getenv("SIMT_LOSE_WITH")) {  // NOLINT(concurrency-mt-unsafe)
      the_machine->interceptor = [file](const Call&) {
        return std::filesystem::exists(file) ? cudaErrorIllegalAddress : cudaSuccess;
      };
    }
  }
  return body(*the_machine);
}

// What all calls have in common: a missing driver, sticky errors, and injected faults.
template <class Body>
cudaError_t Api(const char* name, int device, Body body) {
  return WithMachine([&](Machine& m) {
    if (m.config.driver != cudaSuccess) return m.config.driver;
    if (m.config.devices == 0) return cudaErrorNoDevice;
    if (device < 0 || device >= m.config.devices) return cudaErrorInvalidDevice;
    if (m.sticky[device] != cudaSuccess) return m.sticky[device];
    const cudaError_t fault = m.interceptor ? m.interceptor({name, device}) : cudaSuccess;
    if (fault == cudaErrorIllegalAddress || fault == cudaErrorLaunchFailure) {
      m.sticky[device] = fault;
    }
    return fault != cudaSuccess ? fault : body(m);
  });
}

template <class Body>
cudaError_t StreamApi(const char* name, cudaStream_t stream, Body body) {
  const int device = WithMachine([&](Machine& m) {
    if (Contains(m.streams, stream)) return stream->device;
    m.Violation(cudaSuccess, std::string(name) + " on the default stream, or on one that is gone");
    return -1;
  });
  return device < 0 ? cudaErrorInvalidResourceHandle : Api(name, device, body);
}

}  // namespace

void Reset(const Config& config) {
  const std::lock_guard lock(mutex);
  delete the_machine;
  the_machine = new Machine(config);
  current_device = 0;
}

std::vector<std::string> Violations() {
  return WithMachine([](Machine& m) { return m.violations; });
}

void InterceptCalls(std::function<cudaError_t(const Call&)> interceptor) {
  WithMachine([&](Machine& m) { m.interceptor = std::move(interceptor); });
}

void WatchKernels(std::function<bool(const KernelEvent&)> watcher) {
  WithMachine([&](Machine& m) { m.watcher = std::move(watcher); });
}

void Resume() {
  WithMachine([](Machine& m) {
    for (CUstream_st& stream : m.streams) stream.resumed = std::exchange(stream.hung, false);
    for (CUstream_st& stream : m.streams) m.Drain(stream);
  });
}

void InspectMemory(const std::function<void(Space, std::span<const uint8_t>)>& inspect) {
  WithMachine([&](Machine& m) {
    const DeviceMemory::Opened opened(m.memory);
    for (const auto& entry : m.memory.allocations()) inspect(Space::kDevice, entry.second.bytes);
    for (const auto& bytes : m.pinned) inspect(Space::kPinned, bytes);
    inspect(Space::kShared, SharedMemory());
  });
}

std::map<void (*)(), Counters> TakeCounters() {
  return WithMachine([](Machine& m) { return std::exchange(m.counters, {}); });
}

cudaError_t Launch(const KernelCall& call, dim3 grid, dim3 block, size_t shared,
                   cudaStream_t stream) {
  return StreamApi("cudaLaunchKernel", stream, [&](Machine& m) {
    if (stream->device != current_device) {
      return m.Violation(cudaErrorInvalidResourceHandle, "launch on another device's stream");
    }
    if (grid.x == 0 || grid.x > 0x7FFFFFFF || block.x == 0 || block.x > kMaxBlockThreads) {
      return m.Violation(cudaErrorInvalidConfiguration, "launch past the limits: grid or block");
    }
    if (shared > kMaxSharedBytes) {
      return m.Violation(cudaErrorInvalidValue, "launch past the limits: shared memory");
    }
    return m.Enqueue(stream, Grid{call, grid.x, block.x, shared, stream->device});
  });
}

}  // namespace simt

using simt::Api;
using simt::current_device;
using simt::Machine;
using simt::StreamApi;

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.

cudaError_t cudaGetDeviceCount(int* count) {
  return simt::WithMachine([&](Machine& m) {
    *count = m.config.devices;
    if (m.config.driver != cudaSuccess) return m.config.driver;
    if (m.config.devices == 0) return cudaErrorNoDevice;
    return m.interceptor ? m.interceptor({"cudaGetDeviceCount", current_device}) : cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return Api(__func__, device, [&](Machine& m) {
    *properties = {"SIMT simulator", m.config.memory_bytes, 9, 0, m.config.sms};
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  // The device becomes current even if its context has a sticky error.
  simt::WithMachine([&](Machine& m) {
    if (device >= 0 && device < m.config.devices && m.sticky[device] != cudaSuccess) {
      current_device = device;
    }
  });
  return Api(__func__, device, [&](Machine&) {
    current_device = device;
    return cudaSuccess;
  });
}

cudaError_t cudaMalloc(void** pointer, size_t size) {
  return Api(__func__, current_device, [&](Machine& m) {
    if (m.memory.BytesInUse(current_device) + size > m.config.memory_bytes) {
      return cudaErrorMemoryAllocation;
    }
    *pointer = m.memory.Allocate(size, current_device, m.random);
    return cudaSuccess;
  });
}

cudaError_t cudaFree(void* pointer) {
  return Api(__func__, current_device, [&](Machine& m) {
    const simt::Allocation* found = m.memory.Find(reinterpret_cast<uintptr_t>(pointer), 1);
    if (found == nullptr || found->bytes.data() != pointer) {
      return m.Violation(cudaErrorInvalidValue, "cudaFree of what cudaMalloc did not give");
    }
    const cudaError_t status = m.Synchronize(found->device, "cudaFree");
    if (status == cudaSuccess) m.memory.Free(pointer);
    return status;
  });
}

cudaError_t cudaMallocHost(void** pointer, size_t size) {
  return Api(__func__, current_device, [&](Machine& m) {
    simt::FillWithGarbage(m.pinned.emplace_back(size), m.random);
    *pointer = m.pinned.back().data();
    return cudaSuccess;
  });
}

cudaError_t cudaFreeHost(void* pointer) {
  return Api(__func__, current_device, [&](Machine& m) {
    const cudaError_t status = m.Synchronize(current_device, "cudaFreeHost");
    if (status != cudaSuccess) return status;
    if (m.pinned.remove_if([&](const auto& bytes) { return bytes.data() == pointer; }) == 0) {
      return m.Violation(cudaErrorInvalidValue, "cudaFreeHost of what cudaMallocHost did not give");
    }
    return cudaSuccess;
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return StreamApi(__func__, stream, [&](Machine& m) {
    const bool upload = kind == cudaMemcpyHostToDevice;
    if (!m.IsOnDevice(upload ? to : from, size, stream->device)) {
      return m.Violation(cudaErrorInvalidValue, "out-of-bounds copy");
    }
    // CUDA allows this, but may then block until the stream is idle.
    if (!m.IsPinned(upload ? from : to, size)) {
      return m.Violation(cudaErrorInvalidValue, "asynchronous copy with pageable memory");
    }
    return m.Enqueue(stream, [=] { std::memcpy(to, from, size); });
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return StreamApi(__func__, stream, [&](Machine& m) {
    if (!m.IsOnDevice(to, size, stream->device)) {
      return m.Violation(cudaErrorInvalidValue, "out-of-bounds cudaMemsetAsync");
    }
    return m.Enqueue(stream, [=] { std::memset(to, value, size); });
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return Api(__func__, current_device, [&](Machine& m) {
    *stream = &m.streams.emplace_back();
    (*stream)->device = current_device;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return StreamApi(__func__, stream, [&](Machine& m) {
    if (m.Drain(*stream) == cudaErrorNotReady) return cudaSuccess;  // its work still goes on
    for (CUevent_st& event : m.events) {
      if (event.stream == stream) event.stream = nullptr;
    }
    m.streams.remove_if([&](const CUstream_st& other) { return &other == stream; });
    return cudaSuccess;
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  // Nothing can be queued on the default stream.
  if (stream == nullptr) return Api(__func__, current_device, [](Machine&) { return cudaSuccess; });
  return StreamApi(__func__, stream, [&](Machine& m) { return m.Drain(*stream); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return Api(__func__, current_device, [&](Machine& m) {
    *event = &m.events.emplace_back();
    (*event)->device = current_device;
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return Api(__func__, event->device, [&](Machine& m) {
    m.events.remove_if([&](const CUevent_st& other) { return &other == event; });
    return cudaSuccess;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return StreamApi(__func__, stream, [&](Machine& m) {
    if (!simt::Contains(m.events, event) || event->device != stream->device) {
      return m.Violation(cudaErrorInvalidResourceHandle, "event of another device, or none");
    }
    *event = {stream->device, stream, stream->completed + stream->queue.size()};
    return cudaSuccess;
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return Api(__func__, event->device, [&](Machine& m) {
    return event->stream == nullptr ? cudaSuccess : m.Advance(*event->stream, event->after);
  });
}

const char* cudaGetErrorName(cudaError_t error) {
#define SIMT_NAME(name) \
  if (error == (name)) return #name
  SIMT_NAME(cudaSuccess);
  SIMT_NAME(cudaErrorInvalidValue);
  SIMT_NAME(cudaErrorMemoryAllocation);
  SIMT_NAME(cudaErrorInvalidConfiguration);
  SIMT_NAME(cudaErrorInsufficientDriver);
  SIMT_NAME(cudaErrorDevicesUnavailable);
  SIMT_NAME(cudaErrorNoDevice);
  SIMT_NAME(cudaErrorInvalidDevice);
  SIMT_NAME(cudaErrorNoKernelImageForDevice);
  SIMT_NAME(cudaErrorInvalidResourceHandle);
  SIMT_NAME(cudaErrorNotReady);
  SIMT_NAME(cudaErrorIllegalAddress);
  SIMT_NAME(cudaErrorLaunchFailure);
  return "cudaErrorUnknown";
}

const char* cudaGetErrorString(cudaError_t /*error*/) { return "simulated error"; }

// NOLINTEND(readability-identifier-naming)
