// The CUDA back end on the simulator, below the engine. The known answers are in their own suite.
#include <algorithm>

#include "host/cuda/gpu.h"
#include "tests/support/gpu.h"

namespace sigmill {
namespace {

using testing::HasSubstr;

TEST_F(Cuda, LongMessagesFillTheInboxBeforeTheSlots) {
  Open({.slots = 8});
  const Buffer text = Buffer(2100, 'x');
  const Seed rnd{};
  std::vector<Buffer> signatures(12, Buffer(MlDsa44::kSignatureBytes));
  std::vector<SignItem> items;
  for (Buffer& signature : signatures) {
    items.push_back({key.get(), Message::Pure(text), rnd.data(), signature.data()});
  }
  uint32_t most_new = 0;
  After(kernels::PipelineFor(pair->algorithm()).crh,
        [&](const kernels::Chunk& chunk) { most_new = std::max(most_new, chunk.messages); });
  Must(worker->Sign(pair->algorithm(), items));
  simt::WatchKernels(nullptr);
  EXPECT_LT(most_new, 8U);

  const auto cpu = NewBestCpuBackend();
  const auto own = Must(cpu->NewWorker());
  const auto own_key = Must(own->PrepareSigningKey(pair->algorithm(), pair->private_key));
  Buffer expected(MlDsa44::kSignatureBytes);
  const SignItem item = {own_key.get(), Message::Pure(text), rnd.data(), expected.data()};
  Must(own->Sign(pair->algorithm(), {&item, 1}));
  EXPECT_THAT(signatures, testing::Each(expected));
}

TEST_F(Cuda, AChunkIsOneSubmissionAndAllocatesNothing) {
  Open({.slots = 50}, {.slow = true});
  std::map<std::string_view, int> calls;
  simt::InterceptCalls([&](const simt::Call& call) {
    ++calls[call.name];
    return cudaSuccess;
  });
  Work work(pair, 100);
  Must(work.SignOn(*worker, *key, verifier.get()));
  simt::InterceptCalls(nullptr);
  EXPECT_TRUE(work.Correct());
  calls.erase("cudaEventQuery");
  using testing::Pair;
  EXPECT_THAT(calls,
              testing::ElementsAre(Pair("cudaEventRecord", 2), Pair("cudaEventSynchronize", 2),
                                   Pair("cudaLaunchKernel", 10), Pair("cudaMemcpyAsync", 6),
                                   Pair("cudaMemsetAsync", 2)));
}

// Two runs in pinned memory, at odd addresses, with other memory before, between and after them.
TEST_F(Cuda, PinnedSignaturesComeAndGoWithoutStaging) {
  constexpr size_t kSize = MlDsa65::kSignatureBytes;
  Open({}, {}, Algorithm::kMlDsa65);
  const auto memory = Must(gpu->AllocatePinned(10 * kSize));
  const MutableBytes pinned(memory.get(), 10 * kSize);
  std::ranges::fill(pinned, 0xEE);
  worker->UseDirectly(pinned);
  Work work(pair, 9);
  std::vector<SignItem> items = work.ItemsFor(*key);
  for (const size_t i : {1, 2, 3, 6, 7}) items[i].signature = &pinned[i * kSize + 1];
  int copies = 0;
  simt::InterceptCalls([&](const simt::Call& call) {
    copies += call.name == "cudaMemcpyAsync" ? 1 : 0;
    return cudaSuccess;
  });
  const auto found = [&](size_t item) {
    int places = 0;
    simt::InspectMemory([&](simt::Space space, Bytes bytes) {
      const Buffer sample = Sample(items[item].signature + 100);
      places +=
          space == simt::Space::kPinned && !std::ranges::search(bytes, sample).empty() ? 1 : 0;
    });
    return places;
  };
  Must(worker->Sign(pair->algorithm(), items));
  EXPECT_EQ(std::exchange(copies, 0), 2 + 5);
  EXPECT_EQ(std::pair(found(2), found(4)), std::pair(1, 0)) << "what was staged is wiped";
  for (const size_t at : {kSize, 4 * kSize + 1, 6 * kSize, 8 * kSize + 1})
    EXPECT_EQ(pinned[at], 0xEE);

  std::vector<VerifyItem> claims;
  for (const SignItem& item : items)
    claims.push_back({verifier.get(), item.message, {item.signature, kSize}});
  items[2].signature[kSize / 2] ^= 1;
  claims[7].signature = claims[7].signature.first(kSize - 1);
  Must(worker->Verify(pair->algorithm(), claims));
  simt::InterceptCalls(nullptr);
  EXPECT_EQ(copies, 2 + 5);
  for (size_t i = 0; i < claims.size(); ++i) EXPECT_EQ(claims[i].valid, i != 2 && i != 7) << i;
}

TEST_F(Cuda, SaysWhyThereIsNoDevice) {
  simt::Reset({.driver = cudaErrorInsufficientDriver});
  EXPECT_THAT(cuda::OpenDevice(0).error().message, HasSubstr("no NVIDIA driver"));
  simt::Reset({.devices = 0});
  EXPECT_THAT(cuda::OpenDevice(0).error().message, HasSubstr("no CUDA device"));
  simt::Reset();
  EXPECT_THAT(cuda::OpenDevice(1).error().message, HasSubstr("there is no GPU 1"));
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
    EXPECT_THAT(result.error().message, HasSubstr("cudaLaunchKernel"));
    EXPECT_EQ(result.error().needs_restart, error == cudaErrorLaunchFailure);
    EXPECT_TRUE(work.Zeroed());
    simt::InterceptCalls(nullptr);
    EXPECT_FALSE(work.SignOn(*worker, *key).ok()) << "a worker that has failed stays failed";
  }
}

TEST_F(Cuda, SecretsAreWiped) {
  Open({.block_warps = 2, .block_attempts = 9});
  const Seed rnd = Shake128().Squeeze<kSeedBytes>();
  const auto message = Shake256().Squeeze<100>();
  std::vector<Buffer> of_batch = {Sample(rnd.data()), Sample(&message[20])};
  std::vector<Buffer> of_key = {Sample(&pair->private_key[P::kKeyOffset])};
  After<P>(
      Stage::kReject, [&](const kernels::Chunk& chunk, const kernels::Workspace<P>& workspace) {
        for (uint32_t i = 0; i < chunk.round_attempts; ++i) {
          of_batch.push_back(Sample(workspace.masks[i] + 70));
          of_batch.push_back(Sample(workspace.slots[i].w0[P::kK - 1]));
          if (PlanOfBlock().rejected[i] == 0) of_batch.push_back(Sample(workspace.slots[i].z));
        }
        of_batch.push_back(Sample(chunk.seeds[0].rho_2));
        of_batch.push_back(Sample(chunk.seeds[0].mu));
        of_key.push_back(Sample(
            &static_cast<const kernels::DeviceKey<P>*>(chunk.inputs[0].signing_key)->minus_s1));
      });
  // One block runs, so its shared memory is still there to see. The plan is public.
  std::vector<size_t> left_in_shared_memory;
  After(pipeline.sign, [&](const kernels::Chunk&) {
    const size_t each = pipeline.sign.shared_bytes;
    for (const size_t start : {size_t{0}, each}) {
      const Bytes own = simt::SharedMemory().subspan(start, each).subspan(sizeof(PlanView));
      left_in_shared_memory.push_back(own.size() - std::ranges::count(own, 0));
    }
  });
  Buffer signature(P::kSignatureBytes);
  const SignItem item{key.get(), Message::Pure(message), rnd.data(), signature.data()};
  Must(worker->Sign(P::kAlgorithm, {&item, 1}));
  simt::WatchKernels(nullptr);
  simt::WatchBarriers(nullptr);
  EXPECT_TRUE(IsAnywhere(of_batch)) << "the reply does not wait for the wipe";
  ASSERT_TRUE(gpu->Idle());
  of_batch.push_back(Sample(&signature[500]));

  ASSERT_GE(of_batch.size(), 6U);
  EXPECT_THAT(left_in_shared_memory, testing::ElementsAre(0, 0));
  EXPECT_FALSE(IsAnywhere(of_batch));
  EXPECT_FALSE(IsAnywhere({Sample(&pair->private_key[P::kS1Offset])})) << "the encoded key";
  EXPECT_TRUE(IsAnywhere(of_key)) << "the prepared key is in use";
  key.reset();
  ASSERT_TRUE(gpu->Idle());
  EXPECT_FALSE(IsAnywhere(of_key));
}

TEST_F(Cuda, WhatVerifyingDerivesIsWiped) {
  Open();
  Work work(pair, 1);
  Must(work.SignOn(*worker, *key));
  std::vector<Buffer> derived;
  After(pipeline.recover_w, [&](const kernels::Chunk& chunk) {
    const auto& transcript = *static_cast<const kernels::Transcript<P>*>(chunk.transcripts);
    derived = {Sample(transcript.w1[P::kK - 1]), Sample(&transcript.c), Sample(transcript.c_tilde)};
  });
  EXPECT_TRUE(work.VerifyOn(*worker, *verifier));
  simt::WatchKernels(nullptr);
  ASSERT_EQ(derived.size(), 3U);
  ASSERT_TRUE(gpu->Idle());
  derived.push_back(Sample(&work.signatures()[0][500]));
  const Bytes message = work.request().items[0].payload;
  derived.emplace_back(message.begin(), message.end());
  EXPECT_FALSE(IsAnywhere(derived));
}

}  // namespace
}  // namespace sigmill
