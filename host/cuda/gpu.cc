#include "host/cuda/gpu.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <list>
#include <mutex>

#include "host/cuda/key_pool.h"
#include "host/cuda/stream.h"
#include "host/cuda/stream_worker.h"

namespace sigmill::cuda {
namespace {

std::atomic<bool> abandoned = false;

// Fills in the sizes that are 0. docs/gpu.md gives the reasons for them.
Options SizeFor(const cudaDeviceProp& device, Options options) {
  const auto sms = static_cast<uint32_t>(device.multiProcessorCount);
  const auto unless_set = [](uint32_t& size, uint32_t derived) {
    if (size == 0) size = derived;
  };
  unless_set(options.streams, std::min(sms, 8U));
  unless_set(options.speculate_to, 8 * sms);
  unless_set(options.max_width, 2 * sms);
  unless_set(options.keys, std::min(32 * sms, 1024U));
  if (options.slots == 0) {
    options.slots = 64 * sms;
    while (options.slots > 64 &&
           options.streams * StreamWorker::DeviceBytes(options) > device.totalGlobalMem / 8) {
      options.slots /= 2;
    }
  }
  options.speculate_to = std::min(options.speculate_to, options.slots);
  options.max_width = std::min<uint32_t>(options.max_width, kernels::kWarp);
  if (options.pipeline == nullptr) options.pipeline = kernels::PipelineFor;
  return options;
}

class CudaGpu final : public Gpu {
 public:
  CudaGpu(int ordinal, const cudaDeviceProp& device, const Options& options)
      : ordinal_(ordinal),
        description_(std::string(device.name) + " (sm_" + std::to_string(device.major) +
                     std::to_string(device.minor) + ", " +
                     std::to_string(device.multiProcessorCount) + " SMs)"),
        options_(SizeFor(device, options)),
        keys_(NewStream(), options_) {}

  ~CudaGpu() override {
    for (Stream& stream : streams_) {
      if (!Idle()) {  // before each, since a stream can also hang in its last wipe
        abandoned = true;
        return;
      }
      const Result<> closed = stream.Close();
      // After a sticky error, which its finder has reported, every call fails.
      if (closed.ok() || closed.error().needs_restart) continue;
      std::fprintf(stderr, "sigmill: closing GPU %d: %s\n", ordinal_,
                   closed.error().message.c_str());
    }
  }

  Result<> Open() { return keys_.Open(); }

  Result<std::unique_ptr<GpuWorker>> NewGpuWorker() override {
    auto worker = std::make_unique<StreamWorker>(NewStream(), keys_, options_);
    SIGMILL_TRY(worker->Open());
    return worker;
  }

  [[nodiscard]] const std::string& description() const override { return description_; }
  [[nodiscard]] const Options& options() const override { return options_; }
  [[nodiscard]] uint32_t chunk() const override { return ChunkSize(options_); }

  bool Idle() override {
    const std::lock_guard lock(mutex_);
    const bool wait = std::ranges::none_of(streams_, &Stream::hung);  // one hang can hold up all
    return std::ranges::all_of(streams_, [&](Stream& stream) { return stream.Idle(wait); });
  }

 private:
  // Streams outlive their workers, because freeing one would wait for all the others.
  Stream& NewStream() {
    const std::lock_guard lock(mutex_);
    return streams_.emplace_back(ordinal_, options_.hang_timeout);
  }

  const int ordinal_;
  const std::string description_;
  const Options options_;
  std::mutex mutex_;
  std::list<Stream> streams_;
  KeyPool keys_;
};

}  // namespace

bool HasAbandonedStreams() { return abandoned; }

Result<int> CountDevices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    return Error{"there is no NVIDIA driver, or it is too old for CUDA " +
                     std::to_string(CUDART_VERSION / 1000),
                 true};
  }
  SIGMILL_TRY(Check(status, "cudaGetDeviceCount"));
  if (count == 0) return Error{"there is no CUDA device", true};
  return count;
}

Result<std::unique_ptr<Gpu>> OpenDevice(int ordinal, const Options& options) {
  Result<int> count = CountDevices();
  SIGMILL_TRY(count);
  if (ordinal < 0 || ordinal >= *count) {
    return Error{"there is no GPU " + std::to_string(ordinal) + "; the last is " +
                     std::to_string(*count - 1),
                 true};
  }
  cudaDeviceProp device{};
  SIGMILL_TRY(Check(cudaGetDeviceProperties(&device, ordinal), "cudaGetDeviceProperties"));
  auto gpu = std::make_unique<CudaGpu>(ordinal, device, options);
  SIGMILL_TRY(gpu->Open());
  return gpu;
}

}  // namespace sigmill::cuda
