#include "host/queue/buffer_pool.h"

#include <atomic>
#include <boost/interprocess/managed_external_buffer.hpp>

#include "host/cuda/transfers.h"

namespace sigmill {
namespace {

// A download of its own costs about as much as copying this on the CPU.
constexpr size_t kLeastPinnedBytes = size_t{32} << 10;

}  // namespace

struct BufferPool::Heap {
  Heap(SignatureBuffer pinned, size_t size)
      : memory(std::move(pinned)),
        bytes(memory.get(), size),
        allocator(boost::interprocess::create_only, memory.get(), size) {}

  const SignatureBuffer memory;
  const Bytes bytes;
  std::atomic<size_t> handed_over = 0;
  std::mutex mutex;
  boost::interprocess::managed_external_buffer allocator;
};

Result<Bytes> BufferPool::Pin(cuda::Gpu& gpu, size_t bytes) {
  const std::lock_guard pinning(pinning_);
  if (heap_ == nullptr) {
    Result<SignatureBuffer> memory = gpu.AllocatePinned(bytes);
    SIGMILL_TRY(memory);
    heap_ = std::make_shared<Heap>(*std::move(memory), bytes);
    has_heap_ = true;
  }
  return heap_->bytes;
}

std::shared_ptr<BufferPool::Heap> BufferPool::HeapFor(size_t bytes) const {
  return bytes >= kLeastPinnedBytes && has_heap_ ? heap_ : nullptr;
}

SignatureBuffer BufferPool::HandOver(SignatureBuffer buffer, size_t bytes) {
  const std::shared_ptr<Heap> heap = HeapFor(bytes);
  if (heap == nullptr || !cuda::Contains(heap->bytes, buffer.get())) return buffer;
  if ((heap->handed_over += bytes) <= heap->bytes.size() / 2) {
    return {buffer.get(), [heap, buffer, bytes](void* /*same*/) { heap->handed_over -= bytes; }};
  }
  heap->handed_over -= bytes;
  return PlainCopy(buffer, bytes);
}

SignatureBuffer BufferPool::PlainCopy(const SignatureBuffer& buffer, size_t bytes) {
  auto copy = std::make_shared_for_overwrite<uint8_t[]>(bytes);
  std::memcpy(copy.get(), buffer.get(), bytes);
  return copy;
}

SignatureBuffer BufferPool::New(size_t bytes) {
  const std::shared_ptr<Heap> heap = HeapFor(bytes);
  void* pinned = nullptr;
  if (heap != nullptr) {
    const std::lock_guard lock(heap->mutex);
    pinned = heap->allocator.allocate(bytes, std::nothrow);
  }
  if (pinned == nullptr) return std::make_shared_for_overwrite<uint8_t[]>(bytes);
  return {static_cast<uint8_t*>(pinned), [heap](void* place) {
            const std::lock_guard lock(heap->mutex);
            heap->allocator.deallocate(place);
          }};
}

}  // namespace sigmill
