// Memory for signatures. Once a GPU has given the pool pinned memory, large buffers come from that
// while it lasts, and signatures reach them without a copy on the CPU.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>

#include "host/cuda/gpu.h"
#include "host/request.h"

namespace sigmill {

class BufferPool {
 public:
  // The first call gets that much memory from the GPU. Each returns all that the pool has.
  Result<Bytes> Pin(cuda::Gpu& gpu, size_t bytes);

  // It is not initialised, and may outlive the pool.
  SignatureBuffer New(size_t bytes);

  // For a buffer that goes to a caller, who may keep it for any time. Once callers have half of the
  // pinned memory, they get a copy, so that the GPUs never run short.
  SignatureBuffer HandOver(SignatureBuffer buffer, size_t bytes);

  static SignatureBuffer PlainCopy(const SignatureBuffer& buffer, size_t bytes);

 private:
  struct Heap;

  [[nodiscard]] std::shared_ptr<Heap> HeapFor(
      size_t bytes) const;  // null unless they are to be pinned

  std::mutex pinning_;  // held during the call into the driver
  std::shared_ptr<Heap> heap_;
  std::atomic<bool> has_heap_ = false;
};

}  // namespace sigmill
