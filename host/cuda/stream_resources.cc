#include "host/cuda/stream_resources.h"

#include "mldsa/secret.h"

namespace sigmill::cuda {

StreamResources::StreamResources(int device, const std::string& name, const Options& options)
    : options_(options),
      driver_("gpu" + std::to_string(device) + "-" + name, options),
      device_(device) {}

Result<> StreamResources::Open() {
  const auto open = [this]() -> Result<> {
    SIGMILL_TRY(Check(cudaSetDevice(device_), "cudaSetDevice"));  // which the thread remembers
    SIGMILL_TRY(stream_.Open());
    Arena device;
    Arena pinned;
    LayOut(device, pinned);
    SIGMILL_TRY(Check(cudaMalloc(&device_memory_, device.used()), "cudaMalloc"));
    device_bytes_ = device.used();
    SIGMILL_TRY(Check(cudaMallocHost(&pinned_memory_, pinned.used()), "cudaMallocHost"));
    pinned_bytes_ = pinned.used();
    device = Arena(device_memory_);
    pinned = Arena(pinned_memory_);
    LayOut(device, pinned);
    return {};
  };
  return driver_.Run(open, DriverThread::kWhileOpening);
}

bool StreamResources::Idle() {
  return driver_.RunAnyway([this] { return stream_.Drain() ? Result<>() : Error{"it is busy"}; })
      .ok();
}

Result<> StreamResources::Close() {
  return driver_.RunAnyway([this] {
    FirstError step;
    Wipe(pinned_memory_, pinned_bytes_);
    if (device_bytes_ != 0) {
      step(stream_.Zero(device_memory_, device_bytes_));
      step(stream_.Finish());
      if (!stream_.Drain()) return step.result;
      step(Check(cudaFree(device_memory_), "cudaFree"));
    }
    if (pinned_bytes_ != 0) step(Check(cudaFreeHost(pinned_memory_), "cudaFreeHost"));
    device_bytes_ = pinned_bytes_ = 0;
    step(stream_.Close());
    return step.result;
  });
}

}  // namespace sigmill::cuda
