// The signing kernel's own planning, and its checks. The known answers are in their own suite.
#include <map>

#include "tests/support/gpu.h"

namespace sigmill {
namespace {

using kernels::Chunk;

TEST_F(Cuda, NoShapeChangesTheBytes) {
  uint64_t seed = 0;
  for (const auto& [warps, messages, attempts] :
       {std::array{1U, 1U, 1U}, {1U, 128U, 32U}, {2U, 5U, 7U}, {3U, 9U, 4U}, {8U, 2U, 32U}}) {
    for (const size_t count : {2, 41}) {
      ++seed;
      Open({.block_warps = warps, .block_messages = messages, .block_attempts = attempts},
           {.seed = seed}, kAlgorithms[seed % 3]);
      Work work(pair, count);
      Must(work.SignOn(*worker, *key, verifier.get()));
      EXPECT_TRUE(work.Correct()) << warps << " warps, " << count << " messages";
    }
  }
}

TEST_F(Cuda, EachKappaIsTriedOnceInTurnAndNoYComesTwice) {
  Open({.block_warps = 1, .block_messages = 20, .block_attempts = 8});
  std::map<uint32_t, uint32_t> next_numbers;
  std::set<Buffer> masks;
  size_t early_speculation = 0;
  After<P>(Stage::kExpandMask, [&](const Chunk& chunk, const Workspace& workspace) {
    for (uint32_t slot = 0; slot < chunk.round_attempts; ++slot) {
      const auto [message, number] = PlanOfBlock().attempts[slot];
      EXPECT_EQ(number, next_numbers[message]++);
      for (int row = 0; row < P::kL; ++row) {
        EXPECT_TRUE(masks.insert(Sample(&workspace.masks[slot][row * P::kZBytes / 8])).second);
      }
    }
    const bool speculates = PlanOfBlock().slots[chunk.round_attempts - 1] == 0;
    if (speculates && chunk.tally->taken < chunk.messages) ++early_speculation;
  });
  Work work(pair, 60);
  Must(work.SignOn(*worker, *key));
  EXPECT_EQ(next_numbers.size(), 60U);
  EXPECT_EQ(early_speculation, 0U) << "while the chunk has messages, each slot gets one";
  EXPECT_EQ(worker->TakeCounts().attempts * P::kL, masks.size());
}

// The width does not divide the limit, so the last round goes past it.
TEST_F(Cuda, ItGivesUpAtTheStandardsLimit) {
  Open({.block_warps = 1, .block_attempts = 31});
  uint32_t furthest = 0;
  After<P>(Stage::kComputeW, [&](const Chunk& chunk, Workspace& workspace) {
    for (uint32_t slot = 0; slot < chunk.round_attempts; ++slot) {
      furthest = PlanOfBlock().attempts[slot].second;
      if (furthest < kMaxAttempts) workspace.slots[slot].w0[0][0] = P::kGamma2 + P::kBeta;
    }
  });
  Work work(pair, 1);
  EXPECT_EQ(work.SignOn(*worker, *key).error().message, AttemptsExhausted().message);
  EXPECT_EQ(furthest, CeilDiv(kMaxAttempts, 31) * 31 - 1U);
  EXPECT_TRUE(work.Zeroed());
}

TEST_F(Cuda, ASignatureThatAFaultHasSpoiltNeverLeavesTheDevice) {
  const std::function<void()> faults[] = {
      [&] { After(pipeline.crh, [](const Chunk& chunk) { chunk.seeds[1].mu[0] ^= 1; }); },
      [&] {
        After(pipeline.sign,
              [](const Chunk& chunk) { chunk.signatures[P::kSignatureBytes + 99] ^= 1; });
      },
      [&] {
        After(pipeline.crh, [](const Chunk& chunk) {
          auto* const own = static_cast<const kernels::DeviceKey<P>*>(chunk.inputs[0].signing_key);
          const_cast<kernels::DeviceKey<P>*>(own)->a_hat[1][2][3] ^= 1;
        });
      }};
  for (const auto& fault : faults) {
    Open({.block_attempts = 4});
    fault();
    std::vector<Buffer> spoilt;
    After<P>(Stage::kRetire, [&](const Chunk& chunk, const Workspace&) {
      spoilt = {Sample(chunk.signatures + P::kSignatureBytes + 1000)};
    });
    Work work(pair, 3);
    const Result<> result = work.SignOn(*worker, *key, verifier.get());
    EXPECT_TRUE(!result.ok() && result.error().wrong_result && work.Zeroed());
    ASSERT_TRUE(gpu->Idle());
    EXPECT_FALSE(IsAnywhere(spoilt));
  }
}

TEST_F(Cuda, TheNttAndTheMatrixProductsHaveNoBankConflicts) {
  for (const Algorithm algorithm : kAlgorithms) {
    Open({.block_attempts = 8}, {.count = true}, algorithm);
    std::map<Stage, simt::Counters> stages;
    simt::WatchBarriers([&](const simt::BarrierEvent& event) {
      stages[StageOf(event)].wavefronts += event.counters.wavefronts;
      stages[StageOf(event)].bank_conflicts += event.counters.bank_conflicts;
    });
    Work work(pair, 3);
    Must(work.SignOn(*worker, *key));
    for (const Stage stage : {Stage::kExpandMask, Stage::kComputeW, Stage::kReject}) {
      EXPECT_GT(stages[stage].wavefronts, 100U);
      // An attempt that gets as far as its hints has a few, in reading those.
      const uint64_t allowed = stage == Stage::kReject ? stages[stage].wavefronts / 100 : 0;
      EXPECT_LE(stages[stage].bank_conflicts, allowed) << static_cast<int>(stage);
    }
  }
}

}  // namespace
}  // namespace sigmill
