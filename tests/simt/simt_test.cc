// The simulator's own tests: each kind of bug that it claims to catch is planted, and seen caught.
#include "tests/simt/simt.h"

#include "cpu_fallback/reference/sampling.h"
#include "tests/known_answers/unlucky_stream.h"
#include "tests/simt/test_kernels.h"
#include "tests/support/engine.h"

namespace sigmill::kernels {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
constexpr size_t kBytes = size_t{4} * kPlantedWords;

// A stream, with a buffer on the device and one on the host.
struct Bench {
  explicit Bench(size_t bytes = kBytes) {
    EXPECT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    EXPECT_EQ(cudaMalloc(reinterpret_cast<void**>(&device), bytes), cudaSuccess);
    EXPECT_EQ(cudaMallocHost(reinterpret_cast<void**>(&host), bytes), cudaSuccess);
  }

  cudaError_t Launch(Bug bug, const uint32_t* other = nullptr, unsigned block = 64,
                     size_t shared = kBytes) const {
    Planted planted{bug, device, other};
    void* arguments[] = {&planted};
    return cudaLaunchKernel(PlantedBug(), dim3(2), dim3(block), arguments, shared, stream);
  }
  [[nodiscard]] cudaError_t Fill(int byte) const {
    return cudaMemsetAsync(device, byte, kBytes, stream);
  }
  [[nodiscard]] cudaError_t Download() const {
    return cudaMemcpyAsync(host, device, kBytes, cudaMemcpyDeviceToHost, stream);
  }
  [[nodiscard]] std::vector<uint32_t> Read(size_t words = 128) const {
    EXPECT_EQ(Download(), cudaSuccess);
    EXPECT_EQ(cudaStreamQuery(stream), cudaSuccess);
    return {host, host + words};
  }

  cudaStream_t stream = nullptr;
  uint32_t* device = nullptr;
  uint32_t* host = nullptr;
};

class Simt : public testing::Test {
  void SetUp() override { simt::Reset({.devices = 2}); }
};

TEST_F(Simt, RunsACorrectKernelUnderAnySeed) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    simt::Reset({.seed = seed});
    const Bench bench;
    ASSERT_EQ(bench.Fill(0), cudaSuccess);
    ASSERT_EQ(bench.Launch(Bug::kNone), cudaSuccess);
    const std::vector<uint32_t> words = bench.Read(kPlantedWords);
    for (uint32_t i = 0; i < 128; ++i) ASSERT_EQ(words[i], (i % 64 ^ 33) + 16 + 0x01010101);
    EXPECT_EQ(words[1000], 0xFFFFFFFF);
    EXPECT_THAT(simt::Violations(), IsEmpty());
  }
}

TEST_F(Simt, CatchesEachPlantedBugUnderAnySeed) {
  const std::pair<Bug, const char*> bugs[] = {
      {Bug::kSharedWriteThenRead, "race on shared"},
      {Bug::kSharedReadThenWrite, "race on shared"},
      {Bug::kWarpBarrierBetweenWarps, "race on shared"},
      {Bug::kShuffleAsBarrier, "race on shared"},
      {Bug::kSameByte, "race on shared"},
      {Bug::kGlobalBetweenBlocks, "race on global"},
      {Bug::kAtomicAgainstPlain, "race on global"},
      {Bug::kRaceThroughMemcpy, "race on global"},
      {Bug::kDivergentBarrier, "divergent barrier"},
      {Bug::kTwoBarriers, "divergent barrier"},
      {Bug::kPartialMask, "wrong mask"},
      {Bug::kMissingLane, "wrong mask"},
      {Bug::kMisalignedVector, "misaligned"},
      {Bug::kPastGlobal, "out-of-bounds access to global"},
      {Bug::kPastShared, "out-of-bounds access to shared"},
      {Bug::kOtherPointer, "host pointer"},
  };
  const uint32_t on_the_host = 1;
  for (const auto& [bug, report] : bugs) {
    for (uint64_t seed = 0; seed < 5; ++seed) {
      SCOPED_TRACE(testing::Message() << "bug " << static_cast<int>(bug) << ", seed " << seed);
      simt::Reset({.seed = seed});
      const Bench bench;
      ASSERT_EQ(bench.Launch(bug, &on_the_host), cudaSuccess);
      EXPECT_EQ(cudaStreamQuery(bench.stream), cudaErrorIllegalAddress);
      EXPECT_THAT(simt::Violations(), ElementsAre(HasSubstr(report)));
      EXPECT_EQ(bench.Fill(0), cudaErrorIllegalAddress) << "the error sticks";
    }
  }
}

TEST_F(Simt, KeepsDevicesApart) {
  const Bench first;
  ASSERT_EQ(cudaSetDevice(1), cudaSuccess);
  const Bench second;
  EXPECT_EQ(first.Launch(Bug::kNone), cudaErrorInvalidResourceHandle);
  std::thread([&] { EXPECT_EQ(first.Launch(Bug::kNone), cudaSuccess); }).join();  // starts on 0
  ASSERT_EQ(second.Launch(Bug::kOtherPointer, first.device), cudaSuccess);
  EXPECT_EQ(cudaStreamQuery(second.stream), cudaErrorIllegalAddress);
  EXPECT_EQ(cudaStreamQuery(first.stream), cudaSuccess);
  EXPECT_THAT(simt::Violations(), ElementsAre(HasSubstr("another device's stream"),
                                              HasSubstr("another device's memory")));
}

TEST_F(Simt, RefusesWhatIsPastTheLimits) {
  const Bench bench;
  EXPECT_EQ(bench.Launch(Bug::kNone, nullptr, 1025), cudaErrorInvalidConfiguration);
  EXPECT_EQ(bench.Launch(Bug::kNone, nullptr, 64, 48 * 1024 + 1), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemsetAsync(bench.device + 1, 0, kBytes, bench.stream), cudaErrorInvalidValue);
  Buffer pageable(kBytes);
  EXPECT_EQ(cudaMemcpyAsync(bench.device, pageable.data(), 4, cudaMemcpyHostToDevice, bench.stream),
            cudaErrorInvalidValue);
  EXPECT_THAT(simt::Violations(), ElementsAre(HasSubstr("block"), HasSubstr("shared memory"),
                                              HasSubstr("out-of-bounds"), HasSubstr("pageable")));
  void* huge = nullptr;
  EXPECT_EQ(cudaMalloc(&huge, size_t{3} << 30), cudaErrorMemoryAllocation);
}

TEST_F(Simt, DeviceMemoryIsUnreadableFromTheHost) {
  const Bench bench;
  EXPECT_DEATH(std::printf("%u", *static_cast<volatile uint32_t*>(bench.device)), "");
}

TEST_F(Simt, FreshMemoryHoldsGarbage) {
  const Bench bench;
  EXPECT_THAT(bench.Read(), Each(testing::Ne(0U)));
  ASSERT_EQ(bench.Launch(Bug::kUninitialised), cudaSuccess);
  const std::vector<uint32_t> shared = bench.Read();
  EXPECT_THAT(shared, Each(testing::Ne(0U)));
  EXPECT_NE(shared[0], shared[64]) << "each block gets its own";
}

TEST_F(Simt, TheSeedDecidesTheOrderOfThreads) {
  const auto order = [](uint64_t seed) {
    simt::Reset({.seed = seed});
    const Bench bench;
    EXPECT_EQ(bench.Fill(0), cudaSuccess);
    EXPECT_EQ(bench.Launch(Bug::kOrderDependent), cudaSuccess);
    return bench.Read();
  };
  EXPECT_EQ(order(1), order(1));
  EXPECT_NE(order(1), order(2));
  EXPECT_FALSE(std::ranges::is_sorted(std::span<const uint32_t>(order(1).data(), 32)));
}

TEST_F(Simt, WorkRunsAsLateAsAllowed) {
  const Bench bench;
  cudaEvent_t event = nullptr;
  ASSERT_EQ(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), cudaSuccess);
  bench.host[0] = 7;
  ASSERT_EQ(bench.Fill(0), cudaSuccess);
  ASSERT_EQ(cudaEventRecord(event, bench.stream), cudaSuccess);
  ASSERT_EQ(bench.Download(), cudaSuccess);
  EXPECT_EQ(cudaEventQuery(event), cudaSuccess);
  EXPECT_EQ(bench.host[0], 7U) << "the event came before the copy";
  EXPECT_EQ(cudaStreamQuery(bench.stream), cudaSuccess);
  EXPECT_EQ(bench.host[0], 0U);
}

TEST_F(Simt, IndependentStreamsRunInAnyOrder) {
  std::set<uint32_t> seen;
  for (uint64_t seed = 0; seed < 64; ++seed) {
    simt::Reset({.seed = seed});
    const Bench bench;
    const Bench other;
    ASSERT_EQ(bench.Fill(0), cudaSuccess);
    ASSERT_EQ(cudaMemsetAsync(bench.device, 1, 4, other.stream), cudaSuccess);
    seen.insert(bench.Read()[0]);
  }
  EXPECT_THAT(seen, ElementsAre(0, 0x01010101));
}

TEST_F(Simt, FailsCallsHangsStreamsAndCorruptsResults) {
  const Bench bench;
  simt::InterceptCalls([](const simt::Call& call) {
    return call.name == "cudaMemsetAsync" ? cudaErrorUnknown : cudaSuccess;
  });
  EXPECT_EQ(bench.Fill(0), cudaErrorUnknown);
  simt::WatchKernels([](const simt::KernelEvent& event) {
    if (event.has_run) event.As(PlantedBug())->words[0] = 42;
    return true;
  });
  ASSERT_EQ(bench.Launch(Bug::kNone), cudaSuccess);
  EXPECT_EQ(cudaStreamQuery(bench.stream), cudaErrorNotReady);
  EXPECT_NE(cudaFree(bench.device), cudaSuccess);
  EXPECT_THAT(simt::Violations(), ElementsAre(HasSubstr("hung stream")));
  simt::Resume();
  EXPECT_EQ(bench.Read()[0], 42U);
}

TEST_F(Simt, AWaitForAnEventMustSleepAndLastsAsLongAsAHang) {
  simt::Reset({.slow = true});
  const Bench bench;
  cudaEvent_t spinning = nullptr;
  cudaEvent_t sleeping = nullptr;
  ASSERT_EQ(cudaEventCreateWithFlags(&spinning, 0), cudaSuccess);
  ASSERT_EQ(cudaEventCreateWithFlags(&sleeping, cudaEventBlockingSync), cudaSuccess);
  EXPECT_NE(cudaEventSynchronize(spinning), cudaSuccess);
  EXPECT_THAT(simt::Violations(), ElementsAre(HasSubstr("takes a core")));

  std::atomic<bool> hung = false;
  simt::WatchKernels([&](const simt::KernelEvent&) { return hung = true; });
  ASSERT_EQ(bench.Launch(Bug::kNone), cudaSuccess);
  ASSERT_EQ(cudaEventRecord(sleeping, bench.stream), cudaSuccess);
  EXPECT_EQ(cudaEventQuery(sleeping), cudaErrorNotReady);
  EXPECT_FALSE(hung) << "on a slow device, a query runs nothing";
  auto waited = std::async(std::launch::async, cudaEventSynchronize, sleeping);
  ASSERT_TRUE(Eventually([&] { return hung.load(); }));
  EXPECT_EQ(waited.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  simt::Resume();
  EXPECT_EQ(waited.get(), cudaSuccess);
}

TEST_F(Simt, TheRuntimeLooksForTheDriverOnlyOnce) {
  simt::Reset({.driver = cudaErrorInsufficientDriver});
  int count = 0;
  EXPECT_EQ(cudaGetDeviceCount(&count), cudaErrorInsufficientDriver);
  simt::SetDriver(cudaSuccess);
  EXPECT_EQ(cudaGetDeviceCount(&count), cudaErrorInsufficientDriver);
}

TEST_F(Simt, CountsBankConflicts) {
  simt::Reset({.count = true});
  const Bench bench;
  ASSERT_EQ(bench.Launch(Bug::kCostly), cudaSuccess);
  ASSERT_EQ(cudaStreamQuery(bench.stream), cudaSuccess);
  const simt::Counters counters = simt::TakeCounters();
  EXPECT_EQ(counters.wavefronts, 4U * 4);
  EXPECT_EQ(counters.bank_conflicts, 4U * 3);
}

TEST_F(Simt, TheKernelsSamplersSqueezeOnDemand) {
  known_answers::UnluckyStream stream(2);
  const Bench input(stream.bytes.size());
  const Bench output;
  std::memcpy(input.host, stream.bytes.data(), stream.bytes.size());
  ASSERT_EQ(cudaMemcpyAsync(input.device, input.host, stream.bytes.size(), cudaMemcpyHostToDevice,
                            output.stream),
            cudaSuccess);
  Unlucky unlucky{reinterpret_cast<uint64_t*>(input.device),
                  reinterpret_cast<int32_t*>(output.device),
                  reinterpret_cast<Challenge*>(output.device + kN)};
  void* arguments[] = {&unlucky};
  ASSERT_EQ(cudaLaunchKernel(UnluckySamplers(), dim3(1), dim3(1), arguments, 512, output.stream),
            cudaSuccess);
  const std::vector<uint32_t> words = output.Read(kN + 16);

  EXPECT_TRUE(std::ranges::equal(std::span(output.host, kN), reference::RejNttPoly_vartime(stream),
                                 {}, [](uint32_t a) { return static_cast<int32_t>(a); }));
  reference::Poly c{};
  for (int j = 0; j < kN; ++j) {
    c[j] = std::array{0, 1, 2, kQ - 1}[words[kN + j % 32 / 2] >> (j % 2 * 16 + j / 32 * 2) & 3];
  }
  stream.used = 0;
  EXPECT_EQ(c, reference::SampleInBall_vartime<MlDsa87>(stream));
  EXPECT_GT(stream.used, size_t{2} * kShake256Rate);
}

}  // namespace
}  // namespace sigmill::kernels
