// What a chunk runner and the key pool each have to themselves on a device: a stream, memory on the
// device and pinned, and the thread through which they use them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "host/cuda/driver_thread.h"
#include "host/cuda/sizes.h"
#include "host/cuda/stream.h"

namespace sigmill::cuda {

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

// It may be destroyed only after Close has found it idle, since a task may still be using it.
class StreamResources {
 public:
  virtual ~StreamResources() = default;

  // Nothing is allocated later.
  Result<> Open();

  // Waits until it has no work left, or is found stuck.
  bool Idle();
  [[nodiscard]] bool stuck() const { return driver_.blocked(); }

  // Wipes and frees whatever Open got, unless it gets stuck. Freeing waits for the whole device, so
  // all of its streams must be idle.
  Result<> Close();

  // For one that cannot be closed. Its wipes may go on, but whoever would hear of them may be gone.
  void Abandon() { driver_.Silence(); }

 protected:
  StreamResources(int device, const std::string& name, const Options& options);

  // Has the thread run it soon. Nobody waits for it.
  void PostWipe(DriverThread::Task wipe) { driver_.Post(std::move(wipe), options_.on_failed_wipe); }

  const Options options_;
  Stream stream_;
  DriverThread driver_;

 private:
  // Lays out the memory. It is called twice: to measure, and then over the allocations.
  virtual void LayOut(Arena& device, Arena& pinned) = 0;

  const int device_;
  void* device_memory_ = nullptr;
  void* pinned_memory_ = nullptr;
  size_t device_bytes_ = 0;
  size_t pinned_bytes_ = 0;
};

}  // namespace sigmill::cuda
