// The engine over simulated GPUs that fail: nothing is lost, nothing wrong leaves, and they return.
#include <list>
#include <map>

#include "tests/support/gpu.h"

namespace sigmill {
namespace {

using kernels::Chunk;
using std::chrono::milliseconds;
using testing::HasSubstr;

class GpuFault : public GpuEngine {
 protected:
  static void FailOnce(std::string_view name, cudaError_t error) {
    simt::InterceptCalls([name, error](const simt::Call& call) mutable {
      return call.name == name ? std::exchange(error, cudaSuccess) : cudaSuccess;
    });
  }
};

// Each turn uses a new key, so its calls are those of preparing keys, signing and verifying.
TEST_P(GpuFault, AtEachCallOfABatchInTurn) {
  options.gpu_retry_delay = milliseconds(1);
  options.cuda.streams = 1;
  Start();
  std::vector<std::shared_ptr<const KeyPair>> keys;  // kept, or their wiping would add calls
  uint64_t failures = 0;
  for (const std::string_view name : {"cudaMemcpyAsync", "cudaMemsetAsync", "cudaLaunchKernel",
                                      "cudaEventRecord", "cudaEventQuery"}) {
    const uint64_t failed_over = Total(&BackendStatus::failed_over_items);
    for (uint64_t turn = 0;; ++turn) {
      uint64_t calls = 0;
      simt::InterceptCalls([&](const simt::Call& call) {
        return call.name == name && calls++ == turn ? cudaErrorUnknown : cudaSuccess;
      });
      const std::string who = SignCorrectly({keys.emplace_back(TestKey(1)), 3});
      simt::InterceptCalls(nullptr);
      if (calls <= turn) {
        EXPECT_EQ(who, "cuda");
        break;
      }
      // If the call was part of a wipe, the reply may have left before it failed.
      ++failures;
      ASSERT_TRUE(Eventually([&] { return Total(&BackendStatus::failures) == failures; })) << name;
      ASSERT_TRUE(Eventually([&] { return Gpus() == 1; })) << log.text();
      AwaitStreams();
    }
    EXPECT_GT(Total(&BackendStatus::failed_over_items), failed_over) << name;
  }
  EXPECT_GT(failures, 20U);
}

TEST_P(GpuFault, AtEachCallOfOpeningAndClosingInTurn) {
  options.gpus = {};
  options.cuda.streams = 1;
  for (const std::string_view name :
       {"cudaGetDeviceCount", "cudaGetDeviceProperties", "cudaSetDevice",
        "cudaStreamCreateWithFlags", "cudaEventCreateWithFlags", "cudaMalloc", "cudaMallocHost",
        "cudaMemcpyAsync", "cudaStreamQuery", "cudaFree", "cudaFreeHost", "cudaEventDestroy",
        "cudaStreamDestroy"}) {
    simt::Reset({.seed = GetParam()});
    // The key pool and the stream make these calls, and some are made for the engine's buffers too.
    // The seed picks among them.
    const bool thrice = name.ends_with("Host") || name == "cudaSetDevice";
    uint64_t passes = name.starts_with("cudaGet") ? 0 : GetParam() % (thrice ? 3 : 2);
    std::atomic<bool> failed = false;
    simt::InterceptCalls([&](const simt::Call& call) {
      if (call.name != name || passes-- != 0) return cudaSuccess;
      failed = true;
      return name == "cudaMalloc" ? cudaErrorMemoryAllocation : cudaErrorUnknown;
    });
    Start();
    EXPECT_EQ(Gpus() == 0, failed) << name;
    EXPECT_EQ(SignCorrectly({key, 3}), Gpus() > 0 ? "cuda" : BestCpu()) << name;
    engine.reset();
    EXPECT_TRUE(failed) << name;
    EXPECT_THAT(simt::Violations(), testing::IsEmpty());
  }
}

TEST_P(GpuFault, AStickyErrorAsksForARestartAndSparesTheOtherGpu) {
  options.gpus = {};
  options.gpu_retry_delay = milliseconds(1);
  Start();
  FailOnce("cudaEventQuery", cudaErrorIllegalAddress);
  SignCorrectly({key, 3});
  EXPECT_THAT(log.text(), HasSubstr("(cudaErrorIllegalAddress). Restart Sigmill"));
  EXPECT_EQ(Total(&BackendStatus::needs_restart), 1U);
  AwaitStreams();
  EXPECT_EQ(SignCorrectly({key, 3}), "cuda");
  EXPECT_EQ(Gpus(), 1U);
}

TEST_P(GpuFault, AHangThatResumesAfterTheFailoverChangesNothing) {
  options.gpu_retry_delay = milliseconds(1);
  options.cuda.hang_timeout = milliseconds(50);
  options.cuda.slots = 40;
  options.cuda.streams = 1;
  Start();
  HangNextChunk();
  Work work(key, 20, false);  // enough for a pinned buffer, to which its download is on the way
  ASSERT_EQ(work.Submit(*engine), absl::OkStatus());
  std::vector<Outcome> outcomes = {work.Wait()};
  EXPECT_EQ(Who(outcomes[0]), BestCpu());
  EXPECT_TRUE(work.Correct());
  EXPECT_THAT(log.text(), HasSubstr("a stream has hung"));

  // These take all of the pinned memory that is free.
  while (outcomes.size() < 3 || IsAnywhere({Sample(outcomes.back().signatures.get())})) {
    outcomes.push_back(engine->Run(work.request()));
    ASSERT_EQ(Who(outcomes.back()), BestCpu());
  }
  const auto released = [&] {
    Buffer all;
    for (const Outcome& outcome : outcomes) {
      std::copy_n(outcome.signatures.get(), 20 * MlDsa44::kSignatureBytes, std::back_inserter(all));
    }
    return all;
  };
  const Buffer before = released();
  EXPECT_EQ(Gpus(), 0U) << "the device stays out while its stream hangs";
  simt::Resume();
  EXPECT_TRUE(Eventually([&] { return Gpus() == 1; }));
  EXPECT_TRUE(released() == before);
}

TEST_P(GpuFault, ARequestThatFailsOverInPartKeepsWhatWasSigned) {
  options.cuda.slots = 8;
  options.backend = "cuda";
  options.gpus = {};
  Start();
  simt::InterceptCalls([downloads = 0](const simt::Call& call) mutable {
    return call.name == "cudaMemsetAsync" && ++downloads == 7 ? cudaErrorUnknown : cudaSuccess;
  });
  EXPECT_EQ(SignCorrectly({key, 100}), "cuda");
  EXPECT_EQ(Total(&BackendStatus::signatures), 100U);
  EXPECT_GT(Total(&BackendStatus::failed_over_items), 0U);
}

TEST_P(GpuFault, NewWorkDoesNotWaitForAHangToBeDeclared) {
  options.cuda.streams = 1;
  Start();
  HangNextChunk();
  Work stuck(key, 3);
  ASSERT_EQ(stuck.Submit(*engine), absl::OkStatus());
  ASSERT_TRUE(Eventually([&] { return hanging.load(); }));
  EXPECT_EQ(SignCorrectly({key, 3}), BestCpu());
  simt::Resume();
  EXPECT_EQ(Who(stuck.Wait()), "cuda");
}

TEST_P(GpuFault, AWipeThatFailsOnAnIdleDeviceIsNoticedAndMadeUpFor) {
  options.gpu_retry_delay = milliseconds(1);
  Start();
  auto removed = TestKey(2);
  const Buffer secret = Sample(&removed->private_key[MlDsa44::kKeyOffset]);
  EXPECT_EQ(SignCorrectly({removed, 3}), "cuda");
  AwaitStreams();
  FailOnce("cudaEventRecord", cudaErrorUnknown);
  removed.reset();
  EXPECT_TRUE(Eventually([&] { return Total(&BackendStatus::failures) == 1 && Gpus() == 1; }));
  EXPECT_FALSE(IsAnywhere({secret}));
}

TEST_P(GpuFault, ShutdownDoesNotWaitForAHungStream) {
  options.cuda.hang_timeout = milliseconds(50);
  Start();
  HangNextChunk();
  EXPECT_EQ(SignCorrectly({key, 3}), BestCpu());
  engine.reset();  // the simulator reports a call that would block
  EXPECT_TRUE(cuda::HasAbandonedStreams());
}

// In preparing a key, and at the start and the end of a chunk. The caller's buffers are freed while
// the call is still blocked, so AddressSanitizer would see any later use of them.
TEST_P(GpuFault, ACallThatBlocksInTheDriverIsNoticedAndItsWorkTakenBack) {
  options.gpu_retry_delay = milliseconds(1);
  options.cuda.driver_timeout = milliseconds(2000);
  options.cuda.streams = 1;
  Start();
  const std::array<std::string_view, 3> names = {"cudaEventQuery", "cudaMemcpyAsync",
                                                 "cudaMemsetAsync"};
  if (GetParam() > 1) SignCorrectly({key, 3});  // prepares its keys
  AwaitStreams();
  FailOnce(names[GetParam() - 1], simt::kBlock);
  EXPECT_EQ(SignCorrectly({key, 3}), BestCpu());
  EXPECT_THAT(log.text(), HasSubstr("a call into the driver has not returned in 2000 ms"));
  EXPECT_EQ(SignCorrectly({key, 3}), BestCpu());
  EXPECT_EQ(Gpus(), 0U) << "the device stays out while the call blocks";
  simt::Resume();
  ASSERT_TRUE(Eventually([&] { return Gpus() == 1; }));
  AwaitStreams();
  EXPECT_EQ(SignCorrectly({key, 3}), "cuda");
}

TEST_P(GpuFault, ShutdownDoesNotWaitForABlockedCall) {
  options.cuda.driver_timeout = milliseconds(2000);
  Start();
  FailOnce(GetParam() == 1 ? "cudaLaunchKernel" : "cudaFree", simt::kBlock);
  SignCorrectly({key, 3});
  engine.reset();
  EXPECT_TRUE(cuda::HasAbandonedStreams());
}

TEST_P(GpuFault, WorkThatFailsOverKeepsItsDeadlineAndItsLane) {
  std::mutex mutex;
  std::vector<size_t> batches;
  std::promise<void> go;
  options.on_batch = [&, held = go.get_future().share()](std::string_view backend, size_t items) {
    if (backend == "cuda") return;
    held.wait();
    const std::lock_guard lock(mutex);
    batches.push_back(items);
  };
  options.cuda.streams = 1;
  options.cuda.slots = 256;
  Start();
  std::list<Work> works;
  const auto submit = [&](size_t items, const Scheduling& scheduling = {}) -> Work& {
    EXPECT_EQ(works.emplace_back(key, items).Submit(*engine, scheduling), absl::OkStatus());
    return works.back();
  };
  submit(1, {.bulk = true});  // holds the CPU's one worker
  ASSERT_TRUE(Eventually([&] { return engine->backends().back().key_cache_misses == 1; }));

  // The GPU takes both when it has finished a first chunk, and then fails.
  HangNextChunk();
  submit(9);
  ASSERT_TRUE(Eventually([&] { return hanging.load(); }));
  std::atomic<bool> gone = false;
  Work& bulk = submit(40);
  Work& unwanted = submit(20, {.cancelled = [&] { return gone.load(); }});
  FailOnce("cudaLaunchKernel", cudaErrorUnknown);
  simt::Resume();
  ASSERT_TRUE(Eventually([&] { return Total(&BackendStatus::failed_over_items) == 60; }));
  gone = true;
  Work& small = submit(2);
  go.set_value();

  EXPECT_TRUE(absl::IsCancelled(unwanted.Wait().status));
  EXPECT_TRUE(unwanted.Zeroed());
  for (Work* work : {&bulk, &small}) EXPECT_TRUE(work->Wait().status.ok() && work->Correct());
  engine.reset();
  EXPECT_THAT(batches, testing::ElementsAre(1, 2, 16, 16, 8));
}

TEST_P(GpuFault, AReusedYIsCaughtByTheSample) {
  Start();
  After(pipeline.crh, [](const Chunk& chunk) {  // these signatures verify
    for (auto& seeds : std::span(chunk.seeds, chunk.messages)) std::ranges::fill(seeds.rho_2, 7);
  });
  EXPECT_EQ(SignCorrectly({key, 4, false}), BestCpu());
  EXPECT_THAT(log.text(), HasSubstr("out of service: a sampled signature differs"));
  EXPECT_EQ(Total(&BackendStatus::wrong_results), 1U);
  EXPECT_EQ(Gpus(), 0U);
}

// Only the last request of a chunk is wrong, so the sample finds it only if it may be of any.
TEST_P(GpuFault, TheSampleIsOfAnyRequestOfAChunk) {
  options.backend = "cuda";
  options.cuda.streams = 1;
  Start();
  After(pipeline.crh, [](const Chunk& chunk) { chunk.seeds[chunk.messages - 1].rho_2[0] ^= 1; });
  std::array works = {Work(TestKey(2), 1), Work(key, 1)};
  for (int tries = 0; tries < 1000 && Gpus() == 1; ++tries) {
    std::array<std::promise<void>, 2> done;
    std::array<Submission, 2> both = {
        {{works[0].request(), [&](const Outcome&) { done[0].set_value(); }},
         {works[1].request(), [&](const Outcome&) { done[1].set_value(); }}}};
    engine->Submit(both);
    for (auto& each : done) each.get_future().wait();
    AwaitStreams();
  }
  EXPECT_THAT(log.text(), HasSubstr("a sampled signature differs"));
}

TEST_P(GpuFault, OneFlippedBitIsCaughtByDefault) {
  options.cuda.streams = 1;
  for (const bool deterministic : {false, true}) {
    simt::WatchKernels(nullptr);
    const size_t logged = log.text().size();
    Start();
    After(pipeline.sign, [](const Chunk& chunk) {
      chunk.signatures[GetParam() * MlDsa44::kSignatureBytes + 1000] ^= 4;
    });
    EXPECT_EQ(SignCorrectly({key, 30, deterministic}), BestCpu());
    EXPECT_EQ(Total(&BackendStatus::wrong_results), 1U);
    EXPECT_THAT(log.text().substr(logged), HasSubstr("a new signature does not verify"));
  }
}

// Each fault shows only on the last stream, and only when a message waits for another round, or
// when a new one takes a slot while others are waiting. Either leaves the signatures valid.
TEST_P(GpuFault, TheSelfTestReachesRequeueingAndRefillOnEveryStream) {
  options.cuda.streams = 3;
  options.cuda.block_attempts = 32;
  for (const bool in_refill : {false, true}) {
    std::vector<const void*> streams;
    After<MlDsa44>(Stage::kPlan, [&](const Chunk& chunk, const auto& /*workspace*/) {
      if (std::ranges::count(streams, chunk.words) == 0) streams.push_back(chunk.words);
      const auto [oldest, number] = PlanOfBlock().attempts[0];
      if (streams.size() < 3 || chunk.words != streams[2] || chunk.round_attempts > 4) return;
      if (PlanOfBlock().slots[0] == 0 || number == 0) return;
      const auto [newest, its_number] = PlanOfBlock().attempts[3];
      if (!in_refill) chunk.seeds[oldest].rho_2[0] ^= number;
      if (in_refill && its_number == 0) chunk.seeds[newest].rho_2[0] ^= 1;
    });
    EXPECT_THAT(Engine::Start(options).status().ToString(), HasSubstr("self-test failed"));
    simt::WatchBarriers(nullptr);
  }
}

TEST_P(GpuFault, ADriverThatLoadsLateIsAwaitedWithAWarning) {
  simt::Reset({.seed = GetParam(),
               .driver = GetParam() == 1   ? cudaErrorInsufficientDriver
                         : GetParam() == 2 ? cudaErrorNoDevice
                                           : cudaErrorUnknown});
  options.gpus = {};
  options.await_gpus = true;
  options.gpu_retry_delay = milliseconds(1);
  Start();
  EXPECT_TRUE(engine->lacks_gpu_driver());
  EXPECT_THAT(log.text(), HasSubstr("WARNING cuda: this machine seems to have a GPU, but "));
  EXPECT_EQ(SignCorrectly({key, 3}), BestCpu());
  const size_t before = engine->saturating_items();

  simt::SetDriver(cudaSuccess);
  ASSERT_TRUE(Eventually([&] { return !engine->lacks_gpu_driver(); })) << log.text();
  AwaitStreams();
  EXPECT_EQ(SignCorrectly({key, 3}), "cuda");
  EXPECT_GT(engine->saturating_items(), before);
}

TEST_P(GpuFault, AMachineWithoutAGpuRaisesNoAlarm) {
  simt::Reset({.devices = 0});
  options.gpus = {};
  options.await_gpus = true;
  Start();
  EXPECT_FALSE(engine->lacks_gpu_driver() || Logged("WARNING"));
  EXPECT_EQ(engine->backends().size(), 1U);
}

TEST_P(GpuFault, ADeviceReturnsOnlyAfterItsSelfTest) {
  options.gpu_retry_delay = milliseconds(1);
  Start();
  After(pipeline.crh, [](const Chunk& chunk) { chunk.seeds[0].mu[0] ^= 1; });
  EXPECT_EQ(SignCorrectly({key, 3}), BestCpu());
  ASSERT_TRUE(Eventually([&] { return Logged("self-test failed"); }));
  EXPECT_EQ(Gpus(), 0U);
  EXPECT_EQ(SignCorrectly({key, 3}), BestCpu());
  simt::WatchKernels(nullptr);
  ASSERT_TRUE(Eventually([&] { return Gpus() == 1; }));
  AwaitStreams();
  EXPECT_EQ(SignCorrectly({key, 3}), "cuda");
}

TEST_P(GpuFault, WithTheBackEndNamedNothingFallsBackToTheCpu) {
  options.backend = "cuda";
  options.gpus = {};
  Start();
  simt::InterceptCalls([](const simt::Call& call) {
    return call.name == "cudaLaunchKernel" ? cudaErrorUnknown : cudaSuccess;
  });
  Work work(key, 3);
  EXPECT_TRUE(absl::IsUnavailable(work.Run(*engine).status));
  EXPECT_TRUE(work.Zeroed());
  EXPECT_EQ(Total(&BackendStatus::failures), 2U) << "the second GPU was tried";
  EXPECT_TRUE(absl::IsUnavailable(work.Run(*engine).status));
}

INSTANTIATE_TEST_SUITE_P(Seed, GpuFault, testing::Values(1, 2, 3));

}  // namespace
}  // namespace sigmill
