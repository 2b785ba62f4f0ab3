// The engine over two simulated GPUs: routing, faults and recovery.
#include <list>

#include "tests/simt/simt.h"
#include "tests/unit/support.h"

namespace sigmill {
namespace {

using std::chrono::hours;
using std::chrono::milliseconds;
using testing::HasSubstr;
using P = MlDsa44;

class GpuEngine : public testing::TestWithParam<uint64_t> {
 protected:
  GpuEngine() {
    simt::Reset({.seed = GetParam(), .devices = 2});
    options.threads = 1;
    options.gpu_min_batch = 3;
    options.gpu_retry_delay = hours(1);
    options.cuda = {.speculate_to = 4, .keys = 12, .hang_timeout = hours(1)};
    options.log = log.Writer();
  }
  void TearDown() override {
    engine.reset();
    EXPECT_THAT(simt::Violations(), testing::IsEmpty());
    simt::Reset();
  }

  void Start() {
    engine = Engine::Start(options).value();
    AwaitStreams();
  }

  // Until a stream's thread is waiting, the CPU would take the work.
  void AwaitStreams() {
    ASSERT_TRUE(Eventually([&] { return engine->idle_gpu_streams() == 2 * Gpus(); }));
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

  // Returns who signed.
  std::string SignCorrectly(Work work) {
    EXPECT_EQ(work.Submit(*engine), absl::OkStatus());
    std::string who = Who(work.Wait());
    EXPECT_TRUE(work.Correct()) << who;
    return who;
  }

  // Changes the device's memory after each run of this kernel.
  void After(const kernels::Kernel<kernels::Batch>& kernel,
             std::function<void(const kernels::Batch&)> change) {
    simt::WatchKernels([entry = kernel.entry, change = std::move(change)](const auto& event) {
      if (event.has_run && event.As(entry) != nullptr) change(*event.As(entry));
      return false;
    });
  }

  void HangOnce() {
    options.cuda.hang_timeout = milliseconds(50);
    Start();
    simt::WatchKernels([this, hung = false](const simt::KernelEvent& event) mutable {
      return event.As(pipeline.compute_w.entry) != nullptr && !std::exchange(hung, true);
    });
  }

  const kernels::Pipeline pipeline = kernels::PipelineFor(P::kAlgorithm);
  const std::shared_ptr<const KeyPair> key = TestKey(1);
  LogBook log;
  EngineOptions options;
  std::unique_ptr<Engine> engine;
};

class GpuRouting : public GpuEngine {};
class GpuFault : public GpuEngine {};

TEST_P(GpuRouting, SmallBatchesGoToTheCpuAndLargeOnesToAGpu) {
  Start();
  EXPECT_EQ(SignCorrectly({key, 2}), BestCpu());
  EXPECT_EQ(SignCorrectly({key, 3}), "cuda");
  EXPECT_EQ(Total(&BackendStatus::failures), 0U);
}

TEST_P(GpuRouting, UnderLoadTheCpuAndEveryGpuWork) {
  options.cuda.slots = 8;
  Start();
  std::set<int> devices;
  simt::WatchKernels([&](const simt::KernelEvent& event) {
    devices.insert(event.device);
    return false;
  });
  EXPECT_THAT(SignCorrectly({key, 200}), testing::AllOf(HasSubstr("cuda"), HasSubstr(BestCpu())));
  simt::WatchKernels(nullptr);
  EXPECT_THAT(devices, testing::ElementsAre(0, 1));
  EXPECT_EQ(Total(&BackendStatus::failed_over_items), 0U);
}

TEST_P(GpuRouting, OnlyTheGpusThatAreNamedAreUsed) {
  options.gpus = {1};
  options.gpu_min_batch.reset();
  Start();
  EXPECT_EQ(engine->backends().size(), 2U);
  EXPECT_EQ(engine->backends()[0].device, "1");
  EXPECT_THAT(log.text(), HasSubstr("cuda: takes batches of "));
  options.gpus = {2};
  EXPECT_THAT(Engine::Start(options).status().ToString(), HasSubstr("there is no GPU 2"));
}

TEST_P(GpuRouting, ManyMoreKeysThanADeviceHoldsAreSignedThere) {
  options.backend = "cuda";
  options.gpus = {0};
  Start();
  std::list<Work> works;
  for (uint8_t k = 0; k < 40; ++k) works.emplace_back(TestKey(k % 25), 1 + k % 2);
  for (Work& work : works) ASSERT_EQ(work.Submit(*engine), absl::OkStatus());
  for (Work& work : works) {
    EXPECT_EQ(Who(work.Wait()), "cuda");
    EXPECT_TRUE(work.Correct());
  }
  EXPECT_EQ(Total(&BackendStatus::failures), 0U);
}

// Each turn uses a new key, so its calls are those of preparing keys, signing and verifying.
TEST_P(GpuFault, AtEachCallOfABatchInTurn) {
  options.gpu_retry_delay = milliseconds(1);
  options.cuda.speculate_to = options.cuda.max_width = 24;
  options.cuda.keys = 64;
  Start();
  std::set<std::string_view> failed_calls;
  for (uint64_t turn = 0;; ++turn) {
    const auto calls = std::make_shared<std::atomic<uint64_t>>(0);
    simt::InterceptCalls([&, calls, turn](const simt::Call& call) {
      if ((*calls)++ != turn) return cudaSuccess;
      failed_calls.insert(call.name);
      return cudaErrorUnknown;
    });
    const std::string who = SignCorrectly({TestKey(1), 3});
    if (*calls <= turn) {
      EXPECT_EQ(who, "cuda");
      EXPECT_GT(turn, 35U);
      break;
    }
    EXPECT_EQ(who, BestCpu()) << "call " << turn;
    ASSERT_EQ(Total(&BackendStatus::failures), turn + 1);
    ASSERT_EQ(Total(&BackendStatus::failed_over_items), 3 * (turn + 1));
    ASSERT_TRUE(Eventually([&] { return Gpus() == 2; })) << log.text();
    AwaitStreams();
  }
  simt::InterceptCalls(nullptr);
  EXPECT_THAT(failed_calls, testing::UnorderedElementsAre("cudaSetDevice", "cudaMemcpyAsync",
                                                          "cudaMemsetAsync", "cudaLaunchKernel",
                                                          "cudaEventRecord", "cudaEventQuery"));
}

TEST_P(GpuFault, AtEachCallOfOpeningAndClosingInTurn) {
  for (const std::string_view name :
       {"cudaGetDeviceCount", "cudaGetDeviceProperties", "cudaStreamCreateWithFlags",
        "cudaEventCreateWithFlags", "cudaMalloc", "cudaMallocHost", "cudaStreamQuery", "cudaFree",
        "cudaFreeHost", "cudaEventDestroy", "cudaStreamDestroy"}) {
    simt::Reset({.seed = GetParam(), .devices = 2});
    // The key pool and each stream make these calls, and the seed picks among them.
    uint64_t passes = name.starts_with("cudaGet") ? GetParam() % 2 : GetParam() % 3;
    bool failed = false;
    simt::InterceptCalls([&](const simt::Call& call) {
      if (call.name != name || passes-- != 0) return cudaSuccess;
      failed = true;
      return name == "cudaMalloc" ? cudaErrorMemoryAllocation : cudaErrorUnknown;
    });
    Start();
    EXPECT_EQ(Gpus() < 2, failed) << name;
    EXPECT_EQ(SignCorrectly({key, 3}), Gpus() > 0 ? "cuda" : BestCpu()) << name;
    engine.reset();
    EXPECT_TRUE(failed) << name;
    EXPECT_THAT(simt::Violations(), testing::IsEmpty());
  }
}

TEST_P(GpuFault, AStickyErrorAsksForARestartAndSparesTheOtherGpu) {
  options.gpu_retry_delay = milliseconds(1);
  Start();
  simt::InterceptCalls([failed = false](const simt::Call& call) mutable {
    const bool now = call.name == "cudaEventQuery" && !std::exchange(failed, true);
    return now ? cudaErrorIllegalAddress : cudaSuccess;
  });
  EXPECT_EQ(SignCorrectly({key, 3}), BestCpu());
  EXPECT_THAT(log.text(), HasSubstr("(cudaErrorIllegalAddress). Restart Sigmill"));
  EXPECT_EQ(Total(&BackendStatus::needs_restart), 1U);
  AwaitStreams();
  EXPECT_EQ(SignCorrectly({key, 3}), "cuda");
  EXPECT_EQ(Gpus(), 1U);
}

TEST_P(GpuFault, AHangThatResumesAfterTheFailoverChangesNothing) {
  options.gpu_retry_delay = milliseconds(1);
  HangOnce();
  Work work(key, 3, false);
  ASSERT_EQ(work.Submit(*engine), absl::OkStatus());
  EXPECT_EQ(Who(work.Wait()), BestCpu());
  EXPECT_TRUE(work.Correct());
  EXPECT_THAT(log.text(), HasSubstr("a stream has hung"));
  const std::vector<Buffer> released = work.signatures();

  AwaitStreams();
  EXPECT_EQ(SignCorrectly({key, 3}), "cuda");
  EXPECT_EQ(Gpus(), 1U) << "the device stays out while its stream hangs";
  simt::Resume();
  EXPECT_TRUE(Eventually([&] { return Gpus() == 2; }));
  EXPECT_EQ(work.signatures(), released);
}

TEST_P(GpuFault, ShutdownDoesNotWaitForAHungStream) {
  HangOnce();
  EXPECT_EQ(SignCorrectly({key, 3}), BestCpu());
  engine.reset();  // the simulator reports a call that would block
  EXPECT_TRUE(cuda::HasAbandonedStreams());
}

TEST_P(GpuFault, AReusedYIsCaughtByTheSample) {
  options.verify_after_sign = true;  // which these signatures would pass
  Start();
  After(pipeline.crh, [](const kernels::Batch& batch) {
    for (uint32_t i = 0; i < batch.count; ++i) std::ranges::fill(batch.seeds[i].rho_2, 7);
  });
  EXPECT_EQ(SignCorrectly({key, 4, false}), BestCpu());
  EXPECT_THAT(log.text(), HasSubstr("out of service: a sampled signature differs"));
  EXPECT_EQ(Total(&BackendStatus::wrong_results), 1U);
  EXPECT_EQ(Gpus(), 1U);
}

// The sample finds the bit only by luck, once in 12. Either way it is never released.
TEST_P(GpuFault, OneFlippedBitIsCaughtByVerifyAfterSign) {
  for (const bool deterministic : {false, true}) {
    if (!deterministic) options.verify_after_sign = true;
    if (deterministic) options.verify_after_sign.reset();  // it is the default
    bool caught_by_verifying = false;
    for (int tries = 0; tries < 12 && !caught_by_verifying; ++tries) {
      simt::WatchKernels(nullptr);
      const size_t logged = log.text().size();
      Start();
      After(pipeline.retire, [flipped = false](const kernels::Batch& batch) mutable {
        if (batch.progress->finished < batch.count || std::exchange(flipped, true)) return;
        batch.signatures[5 * kernels::SignatureStride(P::kSignatureBytes) + 1000] ^= 4;
      });
      EXPECT_EQ(SignCorrectly({key, 12, deterministic}), BestCpu());
      EXPECT_EQ(Total(&BackendStatus::wrong_results), 1U);
      caught_by_verifying = log.text().find("does not verify", logged) != std::string::npos;
      engine.reset();
    }
    EXPECT_TRUE(caught_by_verifying);
  }
}

TEST_P(GpuFault, ADeviceReturnsOnlyAfterItsSelfTest) {
  options.gpus = {0};
  options.gpu_retry_delay = milliseconds(1);
  Start();
  After(pipeline.crh, [](const kernels::Batch& batch) {
    for (uint32_t i = 0; i < batch.count; ++i) batch.seeds[i].mu[0] ^= 1;
  });
  EXPECT_EQ(SignCorrectly({key, 3}), BestCpu());
  ASSERT_TRUE(Eventually([&] { return log.text().find("self-test failed") != std::string::npos; }));
  EXPECT_EQ(Gpus(), 0U);
  EXPECT_EQ(SignCorrectly({key, 3}), BestCpu());
  simt::WatchKernels(nullptr);
  ASSERT_TRUE(Eventually([&] { return Gpus() == 1; }));
  AwaitStreams();
  EXPECT_EQ(SignCorrectly({key, 3}), "cuda");
}

TEST_P(GpuFault, WithTheBackEndNamedNothingFallsBackToTheCpu) {
  options.backend = "cuda";
  Start();
  simt::InterceptCalls([](const simt::Call& call) {
    return call.name == "cudaLaunchKernel" ? cudaErrorUnknown : cudaSuccess;
  });
  Work work(key, 3);
  EXPECT_TRUE(absl::IsUnavailable(engine->Run(work.request()).status));
  EXPECT_TRUE(work.Zeroed());
  EXPECT_EQ(Total(&BackendStatus::failures), 2U) << "the second GPU was tried";
  EXPECT_TRUE(absl::IsUnavailable(work.Submit(*engine)));
}

INSTANTIATE_TEST_SUITE_P(Seed, GpuRouting, testing::Values(1));
INSTANTIATE_TEST_SUITE_P(Seed, GpuFault, testing::Values(1, 2, 3));

}  // namespace
}  // namespace sigmill
