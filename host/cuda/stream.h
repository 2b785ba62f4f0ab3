// A CUDA stream with the memory that it works on. Every call into the runtime is checked, and an
// error names the call.
#pragma once

#include <cuda_runtime.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "kernels/pipeline.h"
#include "mldsa/compiler.h"
#include "mldsa/result.h"

namespace sigmill::cuda {

Result<> Check(cudaError_t status, std::string_view call);

// Hands out aligned pieces of one allocation. Over a null base it only measures.
class Arena {
 public:
  explicit Arena(void* base = nullptr) : base_(static_cast<uint8_t*>(base)) {}

  template <class T>
  T* Take(size_t count) {
    const size_t start = used_;
    used_ += CeilDiv<size_t>(count * sizeof(T), 256) * 256;
    return base_ == nullptr ? nullptr : reinterpret_cast<T*>(base_ + start);
  }
  [[nodiscard]] size_t used() const { return used_; }

 private:
  uint8_t* base_;
  size_t used_ = 0;
};

class Stream {
 public:
  Stream(int device, std::chrono::milliseconds hang_timeout)
      : device_(device), hang_timeout_(hang_timeout) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // Creates the stream and its two pools. Nothing is allocated later.
  Result<> Open(size_t device_bytes, size_t pinned_bytes);

  // Wipes and frees whatever Open got. Freeing waits for the whole device, so all of its streams
  // must be idle. A stream that is never closed keeps its memory until the process ends.
  Result<> Close();

  [[nodiscard]] void* device_memory() const { return device_memory_; }
  [[nodiscard]] void* pinned_memory() const { return pinned_memory_; }

  // The current device belongs to the thread, so each use of a stream starts with this.
  Result<> Select() const { return Check(cudaSetDevice(device_), "cudaSetDevice"); }

  // These only enqueue. The host's side must be pinned, or the copy would block.
  Result<> Upload(const void* to, const void* from, size_t size);
  Result<> Download(void* to, const void* from, size_t size);
  Result<> Zero(const void* device_data, size_t size);

  template <class Arguments>
  Result<> Launch(const kernels::Kernel<Arguments>& kernel, Arguments arguments, uint32_t items) {
    const auto block = static_cast<uint32_t>(kernel.block_threads);
    const uint32_t grid = CeilDiv(items * static_cast<uint32_t>(kernel.threads_per_item), block);
    void* pointers[] = {&arguments};
    const cudaError_t status = cudaLaunchKernel(kernel.entry, dim3(grid), dim3(block), pointers,
                                                kernel.shared_bytes, stream_);
    if (status == cudaSuccess) return {};
    return Check(status, std::string("cudaLaunchKernel(") + kernel.name + ")");
  }

  // Waits for all that is enqueued. It polls, since a blocking call could not give up on a hang.
  Result<> Wait();

  // Whether the stream has no work left, now or else within the time that Wait allows.
  bool Idle(bool wait);
  [[nodiscard]] bool hung() const { return hung_; }

 private:
  const int device_;
  const std::chrono::milliseconds hang_timeout_;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t done_ = nullptr;
  void* device_memory_ = nullptr;
  void* pinned_memory_ = nullptr;
  size_t device_bytes_ = 0;
  size_t pinned_bytes_ = 0;
  bool hung_ = false;
};

}  // namespace sigmill::cuda
