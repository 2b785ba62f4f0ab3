#include "host/cuda/stream.h"

#include <string>
#include <thread>
#include <utility>

#include "mldsa/secret.h"

namespace sigmill::cuda {
namespace {

// Calls `query` until it gives something other than cudaErrorNotReady, or the time is up. A short
// wait spins, for latency, and a long one leaves the core to others.
template <class Query>
cudaError_t Poll(std::chrono::milliseconds timeout, Query query) {
  using std::chrono_literals::operator""us;
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    // The clock is read first, so a process that was suspended does not take that for a hang.
    const auto waited = std::chrono::steady_clock::now() - start;
    const cudaError_t status = query();
    if (status != cudaErrorNotReady || waited >= timeout) return status;
    if (waited > 500us) std::this_thread::sleep_for(50us);
  }
}

}  // namespace

Result<> Check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return {};
  // A sticky error has ruined the context, and comes back from every later call. So do these two,
  // while another process keeps a context from being made, but they pass.
  const bool sticky = status != cudaErrorMemoryAllocation &&
                      status != cudaErrorDevicesUnavailable && cudaStreamQuery(nullptr) == status;
  return Error{
      std::string(call) + ": " + cudaGetErrorString(status) + " (" + cudaGetErrorName(status) + ")",
      sticky};
}

Result<> Stream::Open(size_t device_bytes, size_t pinned_bytes) {
  SIGMILL_TRY(Select());
  SIGMILL_TRY(Check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking),
                    "cudaStreamCreateWithFlags"));
  SIGMILL_TRY(
      Check(cudaEventCreateWithFlags(&done_, cudaEventDisableTiming), "cudaEventCreateWithFlags"));
  SIGMILL_TRY(Check(cudaMalloc(&device_memory_, device_bytes), "cudaMalloc"));
  device_bytes_ = device_bytes;
  SIGMILL_TRY(Check(cudaMallocHost(&pinned_memory_, pinned_bytes), "cudaMallocHost"));
  pinned_bytes_ = pinned_bytes;
  return {};
}

Result<> Stream::Close() {
  // Every step is tried, and the first error is the one returned.
  Result<> outcome = Select();
  const auto step = [&](Result<> result) {
    if (outcome.ok()) outcome = std::move(result);
  };
  Wipe(pinned_memory_, pinned_bytes_);
  if (device_bytes_ != 0) {
    step(Zero(device_memory_, device_bytes_));
    step(Wait());
    if (!Idle(!hung_)) return outcome;
    step(Check(cudaFree(device_memory_), "cudaFree"));
  }
  if (pinned_bytes_ != 0) step(Check(cudaFreeHost(pinned_memory_), "cudaFreeHost"));
  if (done_ != nullptr) step(Check(cudaEventDestroy(done_), "cudaEventDestroy"));
  if (stream_ != nullptr) step(Check(cudaStreamDestroy(stream_), "cudaStreamDestroy"));
  stream_ = nullptr;
  return outcome;
}

Result<> Stream::Upload(const void* to, const void* from, size_t size) {
  return Check(cudaMemcpyAsync(const_cast<void*>(to), from, size, cudaMemcpyHostToDevice, stream_),
               "cudaMemcpyAsync to the device");
}

Result<> Stream::Download(void* to, const void* from, size_t size) {
  return Check(cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToHost, stream_),
               "cudaMemcpyAsync to the host");
}

Result<> Stream::Zero(const void* device_data, size_t size) {
  return Check(cudaMemsetAsync(const_cast<void*>(device_data), 0, size, stream_),
               "cudaMemsetAsync");
}

Result<> Stream::Wait() {
  if (!hung_) {
    SIGMILL_TRY(Check(cudaEventRecord(done_, stream_), "cudaEventRecord"));
    const cudaError_t status = Poll(hang_timeout_, [&] { return cudaEventQuery(done_); });
    if (status != cudaErrorNotReady) return Check(status, "cudaEventQuery");
    hung_ = true;
  }
  return Error{"a stream has hung: no answer in " + std::to_string(hang_timeout_.count()) + " ms"};
}

bool Stream::Idle(bool wait) {
  if (stream_ == nullptr) return true;
  // This may be the thread's first call, which would otherwise set up device 0.
  if (const Result<> selected = Select(); !selected.ok()) return selected.error().needs_restart;
  const auto timeout = wait ? hang_timeout_ : std::chrono::milliseconds(0);
  // An error also means that nothing is running any more.
  hung_ = Poll(timeout, [&] { return cudaStreamQuery(stream_); }) == cudaErrorNotReady;
  return !hung_;
}

}  // namespace sigmill::cuda
