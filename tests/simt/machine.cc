#include "tests/simt/machine.h"

#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <optional>
#include <utility>

namespace simt {
namespace {

template <class T>
T FromEnvironment(const char* name, T otherwise) {
  const char* const text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text == nullptr ? otherwise : static_cast<T>(std::strtoull(text, nullptr, 10));
}

std::chrono::nanoseconds ThreadTime() {
  timespec now = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// Never destroyed, since a blocked call may wait in it until the process ends.
struct World {
  std::mutex mutex;
  std::unique_ptr<Machine> machine =
      std::make_unique<Machine>(Config{.seed = FromEnvironment("SIMT_SEED", Config().seed),
                                       .devices = FromEnvironment("SIMT_DEVICES", Config().devices),
                                       .sms = FromEnvironment("SIMT_SMS", Config().sms)});
  std::condition_variable resumed;
  uint64_t resets = 0;
  uint64_t resumes = 0;
};

World& TheWorld() {
  static World& world = *new World;
  return world;
}

thread_local std::optional<uint64_t> own_machine;  // by World::resets

// A thread that was abandoned can outlive the test, and its streams with it. It stops here.
std::unique_lock<std::mutex> EnterMachine() {
  World& world = TheWorld();
  std::unique_lock lock(world.mutex);
  if (!own_machine) own_machine = world.resets;
  world.resumed.wait(lock, [&] { return own_machine == world.resets; });
  return lock;
}

}  // namespace

cudaError_t Machine::Violation(cudaError_t error, const std::string& what) {
  std::fprintf(stderr, "simt: %s\n", what.c_str());
  violations.push_back(what);
  return error;
}

cudaError_t Machine::Validate(const Work& work, int device) {
  const auto on_device = [&](const void* pointer, size_t size) {
    const Allocation* found = memory.Find(reinterpret_cast<uintptr_t>(pointer), size);
    return found != nullptr && found->device == device;
  };
  if (const auto* fill = std::get_if<Fill>(&work); fill && !on_device(fill->to, fill->size)) {
    return Violation(cudaErrorInvalidValue, "out-of-bounds cudaMemsetAsync");
  }
  const auto* copy = std::get_if<Copy>(&work);
  if (copy == nullptr) return cudaSuccess;
  const bool upload = copy->kind == cudaMemcpyHostToDevice;
  if (!on_device(upload ? copy->to : copy->from, copy->size)) {
    return Violation(cudaErrorInvalidValue, "out-of-bounds copy");
  }
  const auto host = reinterpret_cast<uintptr_t>(upload ? copy->from : copy->to);
  const auto holds = [&](std::vector<uint8_t>& bytes) {
    return Allocation{bytes}.Holds(host, copy->size);
  };
  if (std::ranges::any_of(pinned, holds)) return cudaSuccess;
  // CUDA allows this, but may then block until the stream is idle.
  return Violation(cudaErrorInvalidValue, "asynchronous copy with pageable memory");
}

cudaError_t Machine::Enqueue(CUstream_st& stream, const Work& work) {
  if (const cudaError_t status = Validate(work, stream.device); status != cudaSuccess)
    return status;
  stream.queue.push_back(work);
  return cudaSuccess;
}

void Machine::RunKernel(const Grid& grid) {
  Trace trace;
  const Probes probes = {config.count ? &counters : nullptr, config.trace ? &trace : nullptr,
                         barrier_watcher};
  if (const auto violation = RunGrid(grid, memory, random, probes)) {
    sticky[grid.device] = Violation(cudaErrorIllegalAddress, *violation);
  } else if (watcher) {
    watcher({grid.call, grid.device, true, trace});
  }
}

// Runs the first piece of work in the stream, unless it hangs.
void Machine::Step(CUstream_st& stream) {
  const Work& work = stream.queue.front();
  if (sticky[stream.device] != cudaSuccess) {
    // The context is ruined, and its work is dropped.
  } else if (const auto* grid = std::get_if<Grid>(&work)) {
    if (watcher && !std::exchange(stream.resumed, false)) {
      stream.hung = watcher({grid->call, stream.device, false});
      if (stream.hung) return;
    }
    stand_in ? stand_in(grid->call) : RunKernel(*grid);
  } else if (const auto* copy = std::get_if<Copy>(&work)) {
    std::memcpy(copy->to, copy->from, copy->size);
  } else if (const auto& fill = std::get<Fill>(work); !stand_in) {
    std::memset(fill.to, fill.value, fill.size);
  }
  stream.queue.pop_front();
  ++stream.completed;
}

cudaError_t Machine::Advance(CUstream_st& stream, uint64_t goal) {
  if (stream.completed < goal && !stream.hung) {
    const DeviceMemory::Opened opened(memory);
    const std::chrono::nanoseconds start = ThreadTime();
    while (stream.completed < goal && !stream.hung) {
      auto& other = *std::next(streams.begin(), static_cast<ptrdiff_t>(random() % streams.size()));
      Step(random() % 4 == 0 && !other.queue.empty() && !other.hung ? other : stream);
    }
    if (stand_in) stand_in_time += ThreadTime() - start;
  }
  if (sticky[stream.device] != cudaSuccess) return sticky[stream.device];
  return stream.completed < goal ? cudaErrorNotReady : cudaSuccess;
}

cudaError_t Machine::Drain(CUstream_st& stream) {
  return Advance(stream, stream.completed + stream.queue.size());
}

cudaError_t Machine::Synchronize(int device, const std::string& call) {
  for (CUstream_st& stream : streams) {
    if (stream.device == device && Drain(stream) == cudaErrorNotReady) {
      return Violation(cudaErrorUnknown, call + " would wait for ever on a hung stream");
    }
  }
  return sticky[device];
}

void WithMachine(const std::function<void(Machine&)>& body) {
  const std::lock_guard lock(TheWorld().mutex);
  body(*TheWorld().machine);
}

cudaError_t Api(const char* name, int device, const Body& body) {
  World& world = TheWorld();
  std::unique_lock lock = EnterMachine();
  Machine& m = *world.machine;
  if (m.runtime_failure == cudaSuccess) {
    m.runtime_failure = m.config.devices == 0 ? cudaErrorNoDevice : m.config.driver;
  }
  if (m.runtime_failure != cudaSuccess) return m.runtime_failure;
  if (device >= m.config.devices) return cudaErrorInvalidDevice;
  if (device >= 0 && m.sticky[device] != cudaSuccess) return m.sticky[device];

  const cudaError_t fault = m.interceptor ? m.interceptor({name, device}) : cudaSuccess;
  if (fault == kBlock) {
    world.resumed.wait(lock, [&, resets = world.resets, resumes = world.resumes] {
      return world.resets == resets && world.resumes != resumes;
    });
  } else if (fault != cudaSuccess) {
    const bool sticks = fault == cudaErrorIllegalAddress || fault == cudaErrorLaunchFailure;
    if (sticks && device >= 0) m.sticky[device] = fault;
    return fault;
  }
  return body(m);
}

cudaError_t StreamApi(const char* name, cudaStream_t stream, const Body& body) {
  int device = -1;
  if (const auto lock = EnterMachine(); Contains(TheWorld().machine->streams, stream)) {
    device = stream->device;
  } else {
    return TheWorld().machine->Violation(
        cudaErrorInvalidResourceHandle,
        std::string(name) + " on the default stream, or on one that is gone");
  }
  return Api(name, device, body);
}

cudaError_t WaitingApi(const char* name, int device, const Body& body) {
  World& world = TheWorld();
  while (true) {
    uint64_t resumes = 0;
    const cudaError_t status = Api(name, device, [&](Machine& m) {
      resumes = world.resumes;
      return body(m);
    });
    if (status != cudaErrorNotReady) return status;
    std::unique_lock lock = EnterMachine();
    world.resumed.wait(lock,
                       [&] { return own_machine == world.resets && world.resumes != resumes; });
  }
}

void Reset(const Config& config) {
  const std::lock_guard lock(TheWorld().mutex);
  TheWorld().machine = std::make_unique<Machine>(config);
  own_machine = ++TheWorld().resets;
  current_device = 0;
}

void SetDriver(cudaError_t driver) {
  WithMachine([&](Machine& m) { m.config.driver = driver; });
}

std::vector<std::string> Violations() {
  std::vector<std::string> violations;
  WithMachine([&](Machine& m) { violations = m.violations; });
  return violations;
}

void InterceptCalls(std::function<cudaError_t(const Call&)> interceptor) {
  WithMachine([&](Machine& m) { m.interceptor = std::move(interceptor); });
}

void WatchKernels(std::function<bool(const KernelEvent&)> watcher) {
  WithMachine([&](Machine& m) { m.watcher = std::move(watcher); });
}

void WatchBarriers(BarrierWatcher watcher) {
  WithMachine([&](Machine& m) { m.barrier_watcher = std::move(watcher); });
}

void StandIn(std::function<void(const KernelCall&)> kernel) {
  WithMachine([&](Machine& m) {
    m.stand_in = std::move(kernel);
    m.memory.LeaveOpen();
  });
}

std::chrono::nanoseconds StandInTime() {
  std::chrono::nanoseconds time{};
  WithMachine([&](Machine& m) { time = m.stand_in_time; });
  return time;
}

void Resume() {
  WithMachine([](Machine& m) {
    for (CUstream_st& stream : m.streams) stream.resumed = std::exchange(stream.hung, false);
    for (CUstream_st& stream : m.streams) m.Drain(stream);
    ++TheWorld().resumes;
    TheWorld().resumed.notify_all();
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

Counters TakeCounters() {
  Counters counters;
  WithMachine([&](Machine& m) { counters = std::exchange(m.counters, {}); });
  return counters;
}

}  // namespace simt
