#include "host/cuda/stream.h"

#include <chrono>
#include <string>
#include <tuple>

#include "host/cuda/driver_thread.h"

namespace sigmill::cuda {

Result<> Check(cudaError_t status, std::string_view call) {
  DriverThread::NoteProgress();
  if (status == cudaSuccess) return {};
  // A sticky error has ruined the context, and comes back from every later call. So do these two,
  // while another process keeps a context from being made, but they pass.
  const bool sticky = status != cudaErrorMemoryAllocation &&
                      status != cudaErrorDevicesUnavailable && cudaStreamQuery(nullptr) == status;
  return Error{
      std::string(call) + ": " + cudaGetErrorString(status) + " (" + cudaGetErrorName(status) + ")",
      sticky};
}

Result<> Stream::Open() {
  SIGMILL_TRY(Check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking),
                    "cudaStreamCreateWithFlags"));
  return Check(cudaEventCreateWithFlags(&mark_, cudaEventDisableTiming | cudaEventBlockingSync),
               "cudaEventCreateWithFlags");
}

Result<> Stream::Close() {
  FirstError step;
  if (mark_ != nullptr) step(Check(cudaEventDestroy(mark_), "cudaEventDestroy"));
  if (stream_ != nullptr) step(Check(cudaStreamDestroy(stream_), "cudaStreamDestroy"));
  mark_ = nullptr;
  stream_ = nullptr;
  return step.result;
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

Result<> Stream::Mark() { return Check(cudaEventRecord(mark_, stream_), "cudaEventRecord"); }

Result<> Stream::Await(bool spin) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(spin ? 1 : 0);
  do {
    const cudaError_t status = cudaEventQuery(mark_);
    if (status != cudaErrorNotReady) return Check(status, "cudaEventQuery");
  } while (std::chrono::steady_clock::now() < end);
  DriverThread::NoteProgress(true);
  return Check(cudaEventSynchronize(mark_), "cudaEventSynchronize");
}

Result<> Stream::Finish() {
  SIGMILL_TRY(Mark());
  return Await(true);
}

bool Stream::Drain() {
  const auto busy = [&] { return cudaStreamQuery(stream_) == cudaErrorNotReady; };
  if (stream_ == nullptr || !busy()) return true;
  std::ignore = Finish();
  return !busy();
}

}  // namespace sigmill::cuda
