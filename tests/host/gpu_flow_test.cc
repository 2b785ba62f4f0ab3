// The engine over simulated GPUs that work: routing, filling the chunks, buffers, and keys.
#include <list>

#include "host/queue/scheduler.h"
#include "tests/support/gpu.h"

namespace sigmill {
namespace {

using testing::HasSubstr;

class GpuFlow : public GpuEngine {
 protected:
  void ExpectAllCorrectOnTheGpu(std::list<Work>& works) {
    for (Work& work : works) {
      EXPECT_EQ(Who(work.Wait()), "cuda");
      EXPECT_TRUE(work.Correct());
    }
    EXPECT_EQ(Total(&BackendStatus::failures), 0U);
  }
};

TEST_P(GpuFlow, SmallBatchesGoToTheCpuAndLargeOnesToAGpu) {
  Start();
  EXPECT_EQ(SignCorrectly({key, 2}), BestCpu());
  EXPECT_EQ(SignCorrectly({key, 3}), "cuda");
  EXPECT_EQ(Total(&BackendStatus::failures), 0U);
}

TEST_P(GpuFlow, UnderLoadTheCpuAndEveryGpuWork) {
  options.gpus = {};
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

TEST_P(GpuFlow, OnlyTheGpusThatAreNamedAreUsed) {
  options.gpus = {1};
  options.cuda.slots = 8;
  Start();
  EXPECT_EQ(engine->backends().size(), 2U);
  EXPECT_EQ(engine->backends()[0].device, "1");
  options.gpus = {2};
  EXPECT_THAT(Engine::Start(options).status().ToString(), HasSubstr("there is no GPU 2"));
}

TEST_P(GpuFlow, AThousandSingleCallsShareAChunk) {
  options.backend = "cuda";
  options.cuda.streams = 1;
  options.cuda.slots = 4096;
  options.cuda.block_attempts = 32;
  Start();
  HangNextChunk();
  std::list<Work> works;
  const std::array keys = {key, TestKey(2), TestKey(3)};
  for (size_t n = 0; n < 1001; ++n) {
    ASSERT_EQ(works.emplace_back(keys[n % 3], 1, n % 10 == 0).Submit(*engine, {.caller = n % 7}),
              absl::OkStatus());
    ASSERT_TRUE(Eventually([&] { return hanging.load(); }));
  }
  simt::Resume();
  ExpectAllCorrectOnTheGpu(works);
  EXPECT_EQ(Total(&BackendStatus::chunks), 2U);
  EXPECT_EQ(Total(&BackendStatus::signatures), 1001U);
  EXPECT_LT(Total(&BackendStatus::attempts), 5200U) << "the scheme's mean is 4.36 for each";
  EXPECT_EQ(Total(&BackendStatus::slots) - Total(&BackendStatus::attempts), 5U * (8192 - 1001));
}

TEST_P(GpuFlow, EachChunkIsFilledAcrossRequests) {
  options.backend = "cuda";
  options.cuda.streams = 1;
  options.cuda.slots = 16;
  Start();
  HangNextChunk();
  std::list<Work> works;
  for (const size_t size : {16, 9, 30, 15, 9, 40, 12}) {
    ASSERT_EQ(works.emplace_back(key, size, false).Submit(*engine), absl::OkStatus());
    ASSERT_TRUE(Eventually([&] { return hanging.load(); }));
  }
  simt::Resume();
  ExpectAllCorrectOnTheGpu(works);
  EXPECT_EQ(Total(&BackendStatus::chunks), CeilDiv(131U, 16U));
}

TEST_P(GpuFlow, CallersGetPinnedBuffersButCannotDrainThePool) {
  options.backend = "cuda";
  options.cuda.slots = 20;
  Start();
  const auto is_pinned = [](const Outcome& outcome) {
    return IsAnywhere({Sample(outcome.signatures.get())});
  };
  const auto settle = [&](size_t count) {
    Work work(key, count, false);
    Outcome outcome = work.Run(*engine);
    EXPECT_TRUE(work.Correct());
    simt::Resume();  // which runs the device's wipe
    AwaitStreams();
    return outcome;
  };
  EXPECT_FALSE(is_pinned(settle(3)));
  std::vector<Outcome> held;
  while (held.size() < 6) held.push_back(settle(15));
  EXPECT_TRUE(is_pinned(held[1]) && !is_pinned(held[2])) << "half of the pool holds two";
  SignatureBuffer free = engine->NewBuffer(30 * MlDsa44::kSignatureBytes);
  Shake128().Squeeze({free.get(), 16});
  EXPECT_TRUE(IsAnywhere({Sample(free.get())})) << "the other half is free";
  free = nullptr;
  held.erase(held.begin());
  EXPECT_TRUE(is_pinned(settle(15)));

  const Buffer last = Sample(held[0].signatures.get());
  engine.reset();
  EXPECT_EQ(Sample(held[0].signatures.get()), last) << "a buffer outlives its engine";
}

TEST_P(GpuFlow, VerifyAfterSignCanBeTurnedOff) {
  for (const bool verifies : {true, false}) {
    if (!verifies) options.verify_after_sign = false;
    Start();
    uint32_t verified = 0;
    After(pipeline.compare_challenge,
          [&](const kernels::Chunk& chunk) { verified += chunk.messages; });
    EXPECT_EQ(SignCorrectly({key, 5, false}), "cuda");
    simt::WatchKernels(nullptr);
    EXPECT_EQ(verified, verifies ? 5U : 0U);
  }
}

TEST_P(GpuFlow, AProgramThatMayBeShortStartsItsGpusOnlyForWorkThatPays) {
  options.gpus = {};
  options.gpus_after = std::chrono::milliseconds(1);
  std::atomic<int> calls = 0;
  simt::InterceptCalls([&](const simt::Call&) { return ++calls, cudaSuccess; });
  Start();
  for (int n = 0; n < 200; ++n) ASSERT_EQ(SignCorrectly({key, 2}), BestCpu());
  EXPECT_EQ(calls, 0) << "no GPU would take these";
  ASSERT_TRUE(Eventually([&] { return SignCorrectly({key, 10}) == "cuda"; }));
  engine.reset();
  simt::InterceptCalls(nullptr);

  options.gpus = {0};
  Start();
  EXPECT_EQ(SignCorrectly({key, 3}), "cuda") << "one that is named starts at once";
}

TEST_P(GpuFlow, ParameterSetsKeysAndVerifyingMixOnOneStream) {
  options.backend = "cuda";
  options.cuda.streams = 1;
  options.cuda.slots = 12;
  Start();
  Work earlier(key, 5);
  ASSERT_EQ(Who(earlier.Run(*engine)), "cuda");
  std::list<Work> works;
  for (uint8_t k = 0; k < 40; ++k)
    works.emplace_back(TestKey(k % 25, kAlgorithms[k % 3]), 1 + k % 2);
  for (Work& work : works) ASSERT_EQ(work.Submit(*engine), absl::OkStatus());
  std::vector<VerifyRequest::Item> claims;
  for (const Message& message : earlier.request().items) {
    claims.push_back({message, earlier.signatures()[claims.size() / 2 * 2]});
  }
  EXPECT_EQ(Who(engine->Run(VerifyRequest{{key, &key->public_key}, claims})), "cuda");
  for (size_t n = 0; n < claims.size(); ++n) EXPECT_EQ(claims[n].valid, n % 2 == 0);
  ExpectAllCorrectOnTheGpu(works);
  EXPECT_GT(Total(&BackendStatus::key_cache_evictions), 50U) << "the device holds 12 keys";
}

TEST_P(GpuFlow, ASlowCompletionHoldsUpNoOtherStream) {
  options.backend = "cuda";
  Start();
  Work slow(key, 1, false);
  std::promise<void> entered;
  std::promise<void> let_go;
  const auto done = [&, go = let_go.get_future().share()](const Outcome&) {
    entered.set_value();
    go.wait();
  };
  ASSERT_EQ(engine->Submit(slow.request(), done), absl::OkStatus());
  entered.get_future().wait();
  EXPECT_EQ(SignCorrectly({key, 1}), "cuda");
  let_go.set_value();
  engine.reset();
}

TEST_P(GpuFlow, AKeyLeavesTheDeviceWithItsPairAndNoOtherDoes) {
  Start();
  auto removed = TestKey(2);
  const Buffer secret = Sample(&removed->private_key[MlDsa44::kKeyOffset]);
  for (const auto& each : {key, removed}) EXPECT_EQ(SignCorrectly({each, 3}), "cuda");
  ASSERT_TRUE(IsAnywhere({secret}));
  removed.reset();
  EXPECT_TRUE(Eventually([&] { return !IsAnywhere({secret}); })) << "with no further batch";
  const uint64_t misses = Total(&BackendStatus::key_cache_misses);
  EXPECT_EQ(SignCorrectly({key, 3}), "cuda");
  EXPECT_EQ(Total(&BackendStatus::key_cache_misses), misses);
}

TEST_P(GpuFlow, AKeyThatIsRemovedInUseIsWipedWhenItsWorkEnds) {
  Start();
  HangNextChunk();
  std::optional<Work> work(std::in_place, TestKey(2), 3);
  const Buffer secret = Sample(&work->request().key->private_key[MlDsa44::kKeyOffset]);
  ASSERT_EQ(work->Submit(*engine), absl::OkStatus());
  ASSERT_TRUE(Eventually([&] { return hanging.load(); }));
  work->DropKey();
  EXPECT_TRUE(IsAnywhere({secret}));
  simt::Resume();
  EXPECT_EQ(Who(work->Wait()), "cuda");
  EXPECT_TRUE(Eventually([&] { return !IsAnywhere({secret}); }));
}

INSTANTIATE_TEST_SUITE_P(Seed, GpuFlow, testing::Values(1));

// Sixteen CPU workers that each take one item and never come back, beside a GPU of four streams.
class Routing : public testing::Test {
 protected:
  Routing() {
    queue.SetLimits(kUnboundedQueue);
    queue.GpuJoined(gpu);
  }
  ~Routing() override {
    leave = true;
    queue.Wake();
  }

  void StartWorkers() {
    Submission one = {work.request(), [](const Outcome&) {}};
    queue.Push({&one, 1});
    ASSERT_EQ(one.submit_status, absl::OkStatus());
    for (int n = 0; n < 16; ++n) {
      threads.emplace_back(
          [&] { running += queue.Take({false, 1, 1, 1, 1}, leave).empty() ? 0 : 1; });
    }
  }

  const GpuCapacity gpu = {.streams = 4, .slots = 4, .min_batch = 1000};
  BufferPool buffers;
  Scheduler queue{{.count = 16, .yield_to_gpus = true}, buffers, std::chrono::hours(1)};
  Work work{TestKey(1), 100};
  std::atomic<int> running = 0;
  std::atomic<bool> leave = false;
  std::vector<std::jthread> threads;
};

TEST_F(Routing, FewCpuWorkersRunWhileAGpuIsAtWork) {
  StartWorkers();
  EXPECT_TRUE(Eventually([&] { return running >= 6; }));
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // for a seventh to show itself
  EXPECT_EQ(running, 6);
  queue.GpuLeft(gpu);
  EXPECT_TRUE(Eventually([&] { return running == 16; }));

  EXPECT_EQ((CpuWorkers{2, true}.AllowedWhileGpusWork(4)), 1U);
  EXPECT_EQ((CpuWorkers{16, false}.AllowedWhileGpusWork(4)), 16U)
      << "--threads is taken at its word";
}

TEST_F(Routing, AllRunWhileItsStreamsAreIdle) {
  StartWorkers();
  for (size_t n = 0; n < gpu.streams; ++n) {
    threads.emplace_back([&] { queue.Take({true, 1, 1, 1, 1}, leave); });
  }
  EXPECT_TRUE(Eventually([&] { return running == 16; }));
}

}  // namespace
}  // namespace sigmill
