// The CUDA runtime's API.
#include <cuda_runtime.h>

#include "tests/simt/machine.h"

namespace simt {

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
    return m.Enqueue(*stream, Grid{call, grid.x, block.x, shared, stream->device});
  });
}

}  // namespace simt

using simt::Api;
using simt::current_device;
using simt::Machine;
using simt::StreamApi;

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 0;
  return Api(__func__, -1, [&](Machine& m) {  // of no device, so no sticky error shows
    *count = m.config.devices;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (device < 0) return cudaErrorInvalidDevice;
  return Api(__func__, device, [&](Machine& m) {
    *properties = {"SIMT simulator", m.config.memory_bytes, 9, 0,
                   m.config.sms,     0x3B + device,         0, 0};
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0) return cudaErrorInvalidDevice;
  // The device becomes current even if its context has a sticky error.
  simt::WithMachine([&](Machine& m) {
    if (device < m.config.devices && m.sticky[device] != cudaSuccess) {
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
    return m.Enqueue(*stream, simt::Copy{to, from, size, kind});
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return StreamApi(__func__, stream,
                   [&](Machine& m) { return m.Enqueue(*stream, simt::Fill{to, value, size}); });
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
    simt::Remove(m.streams, stream);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  // Nothing can be queued on the default stream.
  if (stream == nullptr) return Api(__func__, current_device, [](Machine&) { return cudaSuccess; });
  return StreamApi(__func__, stream, [&](Machine& m) { return m.Drain(*stream); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return Api(__func__, current_device, [&](Machine& m) {
    *event = &m.events.emplace_back();
    (*event)->device = current_device;
    (*event)->sleeps = (flags & cudaEventBlockingSync) != 0;
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return Api(__func__, event->device, [&](Machine& m) {
    simt::Remove(m.events, event);
    return cudaSuccess;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return StreamApi(__func__, stream, [&](Machine& m) {
    if (!simt::Contains(m.events, event) || event->device != stream->device) {
      return m.Violation(cudaErrorInvalidResourceHandle, "event of another device, or none");
    }
    *event = {stream->device, stream, stream->completed + stream->queue.size(), event->sleeps};
    return cudaSuccess;
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return Api(__func__, event->device, [&](Machine& m) {
    if (event->stream == nullptr) return cudaSuccess;
    if (m.config.slow && event->stream->completed < event->after) return cudaErrorNotReady;
    return m.Advance(*event->stream, event->after);
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return simt::WaitingApi(__func__, event->device, [&](Machine& m) {
    // CUDA allows this, but then spins for as long as the stream takes, or hangs.
    if (!event->sleeps) return m.Violation(cudaErrorInvalidValue, "a wait that takes a core");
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
