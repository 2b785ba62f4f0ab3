// What the tests of the simulated GPU share.
#pragma once

#include <functional>
#include <span>

#include "tests/simt/simt.h"
#include "tests/support/engine.h"

namespace sigmill {

// Whether any of the samples is anywhere in device, pinned or shared memory.
inline bool IsAnywhere(const std::vector<Buffer>& samples) {
  bool is = false;
  simt::InspectMemory([&](simt::Space, Bytes memory) {
    for (const Buffer& sample : samples) {
      is |= memmem(memory.data(), memory.size(), sample.data(), sample.size()) != nullptr;
    }
  });
  return is;
}

inline Buffer Sample(const void* at) {
  return {static_cast<const uint8_t*>(at), static_cast<const uint8_t*>(at) + 16};
}

// Shows the device's memory after each run of this kernel.
inline void After(const kernels::Kernel<kernels::Chunk>& kernel,
                  std::function<void(const kernels::Chunk&)> look) {
  simt::WatchKernels([entry = kernel.entry, look = std::move(look)](const auto& event) {
    if (event.has_run && event.As(entry) != nullptr) look(*event.As(entry));
    return false;
  });
}

// What a block of the signing kernel has just done, at each of its barriers.
enum class Stage : uint8_t { kPlan, kExpandMask, kComputeW, kSampleInBall, kReject, kRetire };
inline Stage StageOf(const simt::BarrierEvent& event) {
  return static_cast<Stage>(event.number % 6);
}

// The start of its shared memory (kernels/plan.cuh).
struct PlanView {
  std::array<std::pair<uint32_t, uint32_t>, kernels::kWarp> attempts;  // the message and the number
  std::array<uint32_t, kernels::kWarp> rejected;
  std::array<uint32_t, kernels::kWarp> slots;
};
inline const PlanView& PlanOfBlock() {
  return *reinterpret_cast<const PlanView*>(simt::SharedMemory().data());
}

// Shows the device's memory after each such stage of any block.
template <class P>
void After(Stage stage, std::function<void(const kernels::Chunk&, kernels::Workspace<P>&)> look) {
  simt::WatchBarriers([stage, look = std::move(look)](const simt::BarrierEvent& event) {
    const auto* const chunk =
        ArgumentOf(event.call, kernels::PipelineFor(P::kAlgorithm).sign.entry);
    if (chunk == nullptr || StageOf(event) != stage) return;
    look(*chunk, static_cast<kernels::Workspace<P>*>(chunk->workspaces)[event.block]);
  });
}

// The back end alone, with one stream and one key.
class Cuda : public testing::Test {
 protected:
  using P = MlDsa44;
  using Workspace = kernels::Workspace<P>;

  void Open(const cuda::Options& options = {}, const simt::Config& config = {},
            Algorithm algorithm = Algorithm::kMlDsa44) {
    Close();
    simt::Reset(config);
    gpu = Must(cuda::OpenDevice(0, options));
    worker = Must(gpu->NewGpuWorker());
    pair = TestKey(1, algorithm);
    key = Must(worker->PrepareSigningKey(algorithm, pair->private_key));
    verifier = Must(worker->PrepareVerifyingKey(algorithm, pair->public_key.bytes));
  }
  void Close() {
    simt::WatchKernels(nullptr);
    simt::WatchBarriers(nullptr);
    simt::InterceptCalls(nullptr);
    key.reset();
    verifier.reset();
    worker.reset();
    gpu.reset();
    EXPECT_THAT(simt::Violations(), testing::IsEmpty());
  }
  void SetUp() override { simt::Reset(); }
  void TearDown() override { Close(); }

  const kernels::Pipeline pipeline = kernels::PipelineFor(Algorithm::kMlDsa44);
  std::unique_ptr<cuda::Gpu> gpu;
  std::unique_ptr<cuda::GpuWorker> worker;
  std::shared_ptr<const KeyPair> pair;
  std::unique_ptr<SigningKey> key;
  std::unique_ptr<VerifyingKey> verifier;
};

// An engine over two simulated GPUs, of which it uses the first unless a test says otherwise.
class GpuEngine : public testing::TestWithParam<uint64_t> {
 protected:
  GpuEngine() {
    simt::Reset({.seed = GetParam(), .devices = 2});
    options.threads = 1;
    options.gpus = {0};
    options.gpu_min_batch = 3;
    options.gpu_retry_delay = std::chrono::hours(1);
    options.cuda = {.streams = 2,
                    .keys = 12,
                    .hang_timeout = std::chrono::hours(1),
                    .driver_timeout = std::chrono::hours(1),
                    .block_warps = 1,
                    .block_attempts = 4};
    options.log = log.Writer();
  }
  void TearDown() override {
    engine.reset();
    EXPECT_THAT(simt::Violations(), testing::IsEmpty());
    simt::Reset();
  }

  void Start() {
    engine.reset();
    engine = Engine::Start(options).value();
    AwaitStreams();
  }

  // Until the streams' threads are waiting, the CPU might take the work.
  void AwaitStreams() {
    ASSERT_TRUE(
        Eventually([&] { return engine->idle_gpu_streams() == options.cuda.streams * Gpus(); }));
  }

  template <class Member>
  uint64_t Total(Member member) {
    uint64_t total = 0;
    for (const BackendStatus& status : engine->backends()) {
      if (status.backend == "cuda") total += status.*member;
    }
    return total;
  }
  uint64_t Gpus() { return Total(&BackendStatus::in_service); }

  bool Logged(std::string_view text) { return log.text().find(text) != std::string::npos; }

  // Returns who signed.
  std::string SignCorrectly(Work work) {
    EXPECT_EQ(work.Submit(*engine), absl::OkStatus());
    std::string who = Who(work.Wait());
    EXPECT_TRUE(work.Correct()) << who;
    return who;
  }

  // The next chunk stops in the middle, until simt::Resume.
  void HangNextChunk() {
    hanging = false;
    simt::WatchKernels([this](const simt::KernelEvent& event) {
      return event.As(pipeline.sign.entry) != nullptr && !hanging.exchange(true);
    });
  }

  const kernels::Pipeline pipeline = kernels::PipelineFor(Algorithm::kMlDsa44);
  const std::shared_ptr<const KeyPair> key = TestKey(1);
  std::atomic<bool> hanging = false;
  LogBook log;
  EngineOptions options;
  std::unique_ptr<Engine> engine;
};

}  // namespace sigmill
