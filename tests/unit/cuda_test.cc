// The CUDA back end on the simulator, below the engine. The known answers are in their own suite.
#include <algorithm>

#include "host/cuda/gpu.h"
#include "tests/simt/simt.h"
#include "tests/unit/support.h"

namespace sigmill::cuda {
namespace {

using testing::HasSubstr;

class Cuda : public testing::Test {
 protected:
  void Open(const Options& options = {}, const simt::Config& config = {},
            Algorithm algorithm = Algorithm::kMlDsa44) {
    Close();
    simt::Reset(config);
    gpu = Must(OpenDevice(0, options));
    worker = Must(gpu->NewWorker());
    pair = TestKey(1, algorithm);
    key = Must(worker->PrepareSigningKey(algorithm, pair->private_key));
  }
  void Close() {
    key.reset();
    worker.reset();
    gpu.reset();
    EXPECT_THAT(simt::Violations(), testing::IsEmpty());
  }
  void SetUp() override { simt::Reset(); }
  void TearDown() override { Close(); }

  std::unique_ptr<Gpu> gpu;
  std::unique_ptr<Worker> worker;
  std::shared_ptr<const KeyPair> pair;
  std::unique_ptr<SigningKey> key;
};

TEST_F(Cuda, TheScheduleNeverChangesTheBytes) {
  uint64_t seed = 0;
  for (const Options& options : {Options{.slots = 1}, Options{.slots = 5, .max_width = 1},
                                 Options{.slots = 7, .speculate_to = 7, .max_width = 3},
                                 Options{.slots = 100, .speculate_to = 100, .max_width = 32}}) {
    Open(options, {.seed = ++seed});
    for (const size_t count : {2, 17}) {
      Work work(pair, count);
      Must(work.SignOn(*worker, *key));
      EXPECT_TRUE(work.Correct()) << options.slots << " slots, " << count << " messages";
    }
  }
}

TEST_F(Cuda, ABatchAllocatesNothingAndRarelyLooksBetweenRounds) {
  Open();
  std::map<std::string_view, int> calls;
  simt::InterceptCalls([&](const simt::Call& call) {
    ++calls[call.name];
    return cudaSuccess;
  });
  Work work(pair, 200);
  Must(work.SignOn(*worker, *key));
  simt::InterceptCalls(nullptr);
  EXPECT_GT(calls["cudaLaunchKernel"], 6 * 10);
  EXPECT_LE(calls["cudaEventRecord"], 3) << "once for the rounds, perhaps again, and for the wipe";
  for (const auto& [name, count] : calls) {
    EXPECT_THAT(name, testing::AnyOf("cudaSetDevice", "cudaMemcpyAsync", "cudaMemsetAsync",
                                     "cudaLaunchKernel", "cudaEventRecord", "cudaEventQuery"));
  }
}

TEST_F(Cuda, SizesFollowTheDevice) {
  simt::Reset({.sms = 132, .memory_bytes = size_t{80} << 30});
  const Options large = Must(OpenDevice(0))->options();
  EXPECT_EQ(large.slots, 64U * 132);
  EXPECT_EQ(large.max_width, 32U);
  simt::Reset({.sms = 132, .memory_bytes = size_t{2} << 30});
  EXPECT_LT(Must(OpenDevice(0))->options().slots, large.slots / 4);
}

TEST_F(Cuda, SaysWhyThereIsNoDevice) {
  simt::Reset({.driver = cudaErrorInsufficientDriver});
  EXPECT_THAT(OpenDevice(0).error().message, HasSubstr("no NVIDIA driver"));
  simt::Reset({.devices = 0});
  EXPECT_THAT(OpenDevice(0).error().message, HasSubstr("cudaErrorNoDevice"));
  simt::Reset();
  EXPECT_THAT(OpenDevice(1).error().message, HasSubstr("there is no GPU 1"));
}

TEST_F(Cuda, AnErrorNamesItsCallAndZeroesTheOutput) {
  for (const cudaError_t error : {cudaErrorUnknown, cudaErrorLaunchFailure}) {
    Open();
    simt::InterceptCalls([&](const simt::Call& call) {
      return call.name == "cudaLaunchKernel" ? error : cudaSuccess;
    });
    Work work(pair, 2);
    const Result<> result = work.SignOn(*worker, *key);
    ASSERT_FALSE(result.ok());
    EXPECT_THAT(result.error().message, HasSubstr("cudaLaunchKernel(CRH)"));
    EXPECT_EQ(result.error().needs_restart, error == cudaErrorLaunchFailure);
    EXPECT_TRUE(work.Zeroed());
    simt::InterceptCalls(nullptr);
    EXPECT_FALSE(work.SignOn(*worker, *key).ok()) << "a worker that has failed stays failed";
  }
}

Buffer Sample(const void* at) {
  return {static_cast<const uint8_t*>(at), static_cast<const uint8_t*>(at) + 16};
}

// Whether any of the samples is anywhere in device, pinned or shared memory.
bool IsAnywhere(const std::vector<Buffer>& samples) {
  bool found = false;
  simt::InspectMemory([&](simt::Space, Bytes memory) {
    for (const Buffer& sample : samples) {
      found |= memmem(memory.data(), memory.size(), sample.data(), sample.size()) != nullptr;
    }
  });
  return found;
}

TEST_F(Cuda, SecretsAreWiped) {
  using P = MlDsa44;
  Open();
  const kernels::Pipeline pipeline = kernels::PipelineFor(P::kAlgorithm);
  const Seed rnd = Shake128().Squeeze<kSeedBytes>();
  std::vector<Buffer> of_batch = {Sample(rnd.data())};
  std::vector<Buffer> of_key = {Sample(&pair->private_key[P::kKeyOffset])};
  bool left_in_shared_memory = false;
  simt::WatchKernels([&](const simt::KernelEvent& event) {
    if (!event.has_run) return false;
    for (const auto* kernel : {&pipeline.expand_mask, &pipeline.compute_w, &pipeline.reject}) {
      const kernels::Batch* batch = event.As(kernel->entry);
      if (batch == nullptr || batch->progress->jobs == 0) continue;
      const auto& slot = *static_cast<const kernels::Slot<P>*>(batch->slots);
      if (kernel == &pipeline.expand_mask) of_batch.push_back(Sample(batch->masks + 70));
      if (kernel == &pipeline.compute_w) of_batch.push_back(Sample(slot.w0[P::kK - 1]));
      if (kernel == &pipeline.reject && slot.accepted != 0) of_batch.push_back(Sample(slot.z));
      of_batch.push_back(Sample(batch->seeds[0].rho_2));
      of_key.push_back(
          Sample(static_cast<const kernels::DeviceKey<P>*>(batch->inputs[0].key)->secrets));
      // One block ran, so its first warp's shared memory is still there to see.
      const Bytes shared = simt::SharedMemory().first(kernel->shared_bytes / 4);
      const Bytes tail = shared.last(1024);  // after its wipe, Reject puts c * t0 at the start
      left_in_shared_memory |= std::ranges::count(tail, 0) != std::ssize(tail);
    }
    return false;
  });
  Buffer signature(P::kSignatureBytes);
  const SignItem item{key.get(), {}, rnd.data(), signature.data()};
  Must(worker->Sign(P::kAlgorithm, {&item, 1}));
  simt::WatchKernels(nullptr);

  ASSERT_GE(of_batch.size(), 6U);
  EXPECT_FALSE(left_in_shared_memory);
  EXPECT_FALSE(IsAnywhere(of_batch));
  EXPECT_FALSE(IsAnywhere({Sample(&pair->private_key[P::kS1Offset])})) << "the encoded key";
  EXPECT_TRUE(IsAnywhere(of_key)) << "the prepared key is in use";
  key.reset();
  ASSERT_TRUE(gpu->Idle());
  EXPECT_FALSE(IsAnywhere(of_key));
}

TEST_F(Cuda, WhatVerifyingDerivesIsWiped) {
  using P = MlDsa44;
  Open();
  Work work(pair, 1);
  Must(work.SignOn(*worker, *key));
  std::vector<Buffer> derived;
  simt::WatchKernels([&](const simt::KernelEvent& event) {
    const auto* batch = event.As(kernels::PipelineFor(P::kAlgorithm).recover_w.entry);
    if (batch == nullptr || !event.has_run) return false;
    const auto& slot = *static_cast<const kernels::Slot<P>*>(batch->slots);
    derived = {Sample(slot.w1[P::kK - 1]), Sample(slot.offsets), Sample(batch->seeds[0].mu)};
    return false;
  });
  EXPECT_TRUE(work.VerifyOn(
      *worker, *Must(worker->PrepareVerifyingKey(P::kAlgorithm, pair->public_key.bytes))));
  simt::WatchKernels(nullptr);
  ASSERT_EQ(derived.size(), 3U);
  EXPECT_FALSE(IsAnywhere(derived));
}

TEST_F(Cuda, TheNttAndTheSparseProductHaveNoBankConflicts) {
  for (const Algorithm algorithm : kAlgorithms) {
    Open({}, {.count = true}, algorithm);
    Work work(pair, 3);
    Must(work.SignOn(*worker, *key));
    auto counters = simt::TakeCounters();
    const kernels::Pipeline pipeline = kernels::PipelineFor(algorithm);
    const auto of = [&](const auto& kernel) {
      return counters[reinterpret_cast<void (*)()>(kernel.entry)];
    };
    for (const auto* kernel : {&pipeline.expand_mask, &pipeline.compute_w, &pipeline.reject}) {
      const simt::Counters totals = of(*kernel);
      EXPECT_GT(totals.wavefronts, 100U) << kernel->name;
      // Reject's mark 10 covers the scatter of c's terms to their random places.
      const uint64_t scatter = kernel == &pipeline.reject ? totals.mark_conflicts[10] : 0;
      EXPECT_EQ(totals.bank_conflicts - scatter, 0U) << kernel->name;
    }
  }
}

}  // namespace
}  // namespace sigmill::cuda
