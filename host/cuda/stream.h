// A CUDA stream. Every call into the runtime is checked, and an error names the call. All of it is
// for the stream's DriverThread.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "kernels/pipeline.h"
#include "mldsa/compiler.h"
#include "mldsa/result.h"

namespace sigmill::cuda {

Result<> Check(cudaError_t status, std::string_view call);

class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  Result<> Open();

  // Destroys whatever Open made. Every step is tried, and the first error is returned.
  Result<> Close();

  // These only enqueue. The host's side must be pinned, or the copy would block.
  Result<> Upload(const void* to, const void* from, size_t size);
  Result<> Download(void* to, const void* from, size_t size);
  Result<> Zero(const void* device_data, size_t size);

  template <class Arguments>
  Result<> Launch(const kernels::Kernel<Arguments>& kernel, Arguments arguments, uint32_t items) {
    const auto block = static_cast<uint32_t>(kernel.block_threads);
    const uint32_t grid = CeilDiv(items * static_cast<uint32_t>(kernel.threads_per_item), block);
    void* pointers[] = {&arguments};
    return Check(cudaLaunchKernel(kernel.entry, dim3(grid), dim3(block), pointers,
                                  kernel.shared_bytes, stream_),
                 std::string("cudaLaunchKernel(") + kernel.name + ")");
  }

  // Await waits for what was enqueued before the last Mark. It sleeps until the device wakes it.
  // With `spin`, it first takes a core for up to a millisecond, and so answers about 25 µs sooner.
  Result<> Mark();
  Result<> Await(bool spin);
  Result<> Finish();  // both

  // Waits for all of its work. An error is no reason to think that any is left.
  bool Drain();

 private:
  cudaStream_t stream_ = nullptr;
  cudaEvent_t mark_ = nullptr;
};

// Keeps the first error of a series of steps that are all to be tried.
struct FirstError {
  void operator()(Result<> step) {
    if (result.ok()) result = std::move(step);
  }
  Result<> result;
};

}  // namespace sigmill::cuda
