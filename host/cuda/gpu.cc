#include "host/cuda/gpu.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <list>
#include <mutex>

#include "host/cuda/chunk_runner.h"
#include "host/cuda/driver.h"
#include "host/cuda/key_pool.h"

namespace sigmill::cuda {
namespace {

std::atomic<bool> abandoned = false;

// For the calls that need no stream.
template <class T>
Result<T> Ask(const Options& options, std::function<Result<>(T&)> question) {
  const auto answer = std::make_shared<T>();
  DriverThread driver("gpu-setup", options);
  Result<> asked = driver.Run([=] { return question(*answer); }, DriverThread::kWhileOpening);
  if (driver.blocked()) {
    abandoned = true;
    return Error{asked.error().message, true};  // to ask again would leave another thread behind
  }
  SIGMILL_TRY(asked);
  return *answer;
}

Result<> FindDriver(bool again) {
  const DriverProbe probe = ProbeDriver(again);
  switch (probe.state) {
    case DriverProbe::State::kReady:
      return {};
    case DriverProbe::State::kMissing:
      return Error{"there is no NVIDIA driver"};
    case DriverProbe::State::kTooOld:
      return Error{"the NVIDIA driver is too old for CUDA " + std::to_string(CUDART_VERSION / 1000),
                   true};
    case DriverProbe::State::kNotReady:
      break;
  }
  if (probe.error == cudaErrorNoDevice) return Error{"there is no CUDA device"};
  return Error{"the NVIDIA driver is not ready: cuInit gives " + std::to_string(probe.error)};
}

// A stream and the device's keys, as the Worker that every back end has.
class StreamWorker final : public GpuWorker {
 public:
  StreamWorker(ChunkRunner& runner, KeyPool& keys) : runner_(runner), keys_(keys) {}

  void UseDirectly(Bytes pinned) override { runner_.UseDirectly(pinned); }
  void UseTinyLaunch(bool on) override { runner_.UseTinyLaunch(on); }
  SigningCounts TakeCounts() override { return runner_.TakeCounts(); }

 private:
  Result<std::unique_ptr<SigningKey>> DoPrepareSigningKey(Algorithm algorithm, Bytes sk) override {
    return keys_.PrepareSigningKey(algorithm, sk);
  }
  Result<std::unique_ptr<VerifyingKey>> DoPrepareVerifyingKey(Algorithm algorithm,
                                                              Bytes pk) override {
    return keys_.PrepareVerifyingKey(algorithm, pk);
  }
  Result<> DoSign(Algorithm algorithm, std::span<const SignItem> items) override {
    return runner_.Sign(algorithm, items, {});
  }
  Result<> DoSignAndCheck(Algorithm algorithm, std::span<const SignItem> items,
                          const Checks& checks) override {
    return runner_.Sign(algorithm, items, checks);
  }
  Result<> DoVerify(Algorithm algorithm, std::span<VerifyItem> items) override {
    return runner_.Verify(algorithm, items);
  }

  ChunkRunner& runner_;
  KeyPool& keys_;
};

std::string BusId(const cudaDeviceProp& device) {
  char text[32];
  std::snprintf(text, sizeof text, "%04X:%02X:%02X.0", device.pciDomainID, device.pciBusID,
                device.pciDeviceID);
  return text;
}

class CudaGpu final : public Gpu {
 public:
  CudaGpu(int ordinal, const cudaDeviceProp& device, const Options& options)
      : ordinal_(ordinal),
        sms_(static_cast<uint32_t>(device.multiProcessorCount)),
        description_(std::string(device.name) + " (sm_" + std::to_string(device.major) +
                     std::to_string(device.minor) + ", " + std::to_string(sms_) + " SMs)"),
        bus_id_(BusId(device)),
        options_(SizeFor(options, sms_, device.totalGlobalMem)),
        keys_(Add<KeyPool>()) {}

  ~CudaGpu() override {
    if (CloseAll()) return;
    abandoned = true;
    for (const auto& stream : resources_) stream->Abandon();
    static std::mutex mutex;
    static auto& kept = *new std::list<std::unique_ptr<StreamResources>>;  // until the process ends
    const std::lock_guard lock(mutex);
    kept.splice(kept.end(), resources_);
  }

  Result<> Open() { return keys_.Open(); }

  Result<std::unique_ptr<GpuWorker>> NewGpuWorker() override {
    auto& runner = Add<ChunkRunner>(streams_++, sms_, load_);
    SIGMILL_TRY(runner.Open());
    return std::make_unique<StreamWorker>(runner, keys_);
  }

  Result<std::shared_ptr<uint8_t[]>> AllocatePinned(size_t bytes) override {
    const auto on_device = [ordinal = ordinal_, options = options_](auto call) {
      return Ask<void*>(options, [=](void*& memory) -> Result<> {
        SIGMILL_TRY(Check(cudaSetDevice(ordinal), "cudaSetDevice"));
        return call(memory);
      });
    };
    Result<void*> pinned = on_device(
        [bytes](void*& memory) { return Check(cudaMallocHost(&memory, bytes), "cudaMallocHost"); });
    SIGMILL_TRY(pinned);
    return std::shared_ptr<uint8_t[]>(static_cast<uint8_t*>(*pinned), [on_device](void* memory) {
      if (abandoned) return;
      std::ignore =
          on_device([memory](void*&) { return Check(cudaFreeHost(memory), "cudaFreeHost"); });
    });
  }

  [[nodiscard]] const std::string& description() const override { return description_; }
  [[nodiscard]] const std::string& bus_id() const override { return bus_id_; }
  [[nodiscard]] const Options& options() const override { return options_; }

  bool Idle() override {
    const std::lock_guard lock(mutex_);
    // One that is stuck can hold up all, so none is waited for then.
    return std::ranges::none_of(resources_, &StreamResources::stuck) &&
           std::ranges::all_of(resources_, &StreamResources::Idle);
  }

 private:
  // Returns false if a stream is stuck, which can also happen in its last wipe.
  bool CloseAll() {
    if (!Idle()) return false;
    for (const auto& stream : resources_) {
      const Result<> closed = stream->Close();
      if (stream->stuck()) return false;
      // After a sticky error, which its finder has reported, every call fails.
      if (closed.ok() || closed.error().needs_restart) continue;
      std::fprintf(stderr, "sigmill: closing GPU %d: %s\n", ordinal_,
                   closed.error().message.c_str());
    }
    return true;
  }

  // Resources outlive their workers, because freeing one would wait for all the others.
  template <class Kind, class... Arguments>
  Kind& Add(Arguments&&... arguments) {
    const std::lock_guard lock(mutex_);
    return static_cast<Kind&>(
        *resources_.emplace_back(std::make_unique<Kind>(ordinal_, options_, arguments...)));
  }

  const int ordinal_;
  const uint32_t sms_;
  const std::string description_;
  const std::string bus_id_;
  const Options options_;
  std::atomic<int> streams_ = 0;
  std::atomic<uint32_t> load_ = 0;
  std::mutex mutex_;
  std::list<std::unique_ptr<StreamResources>> resources_;
  KeyPool& keys_;
};

}  // namespace

bool HasAbandonedStreams() { return abandoned; }

Result<int> CountDevices(const Options& options, bool again) {
  return Ask<int>(options, [again](int& count) -> Result<> {
    SIGMILL_TRY(FindDriver(again));
    SIGMILL_TRY(Check(cudaGetDeviceCount(&count), "cudaGetDeviceCount"));
    if (count == 0) return Error{"there is no CUDA device", true};
    return {};
  });
}

Result<std::unique_ptr<Gpu>> OpenDevice(int ordinal, const Options& options) {
  Result<int> count = CountDevices(options);
  SIGMILL_TRY(count);
  if (ordinal < 0 || ordinal >= *count) {
    return Error{"there is no GPU " + std::to_string(ordinal) + "; the last is " +
                     std::to_string(*count - 1),
                 true};
  }
  auto device = Ask<cudaDeviceProp>(options, [ordinal](cudaDeviceProp& properties) {
    return Check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
  });
  SIGMILL_TRY(device);
  Options own = options;
  own.pinned_bytes /= *count;
  auto gpu = std::make_unique<CudaGpu>(ordinal, *device, own);
  SIGMILL_TRY(gpu->Open());
  return gpu;
}

}  // namespace sigmill::cuda
