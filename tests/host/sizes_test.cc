// A GPU's sizes, the shapes of its launches, and what its samples may cost.
#include "host/cuda/sizes.h"

#include "host/gpu/sample_check.h"
#include "tests/support/engine.h"

namespace sigmill::cuda {
namespace {

constexpr uint32_t kSms = 132;
Options H100(const Options& options = {}) { return SizeFor(options, kSms, size_t{80} << 30); }

TEST(Sizes, FollowTheDevice) {
  EXPECT_EQ(std::pair(H100().streams, H100().slots), std::pair(8U, 192 * kSms));
  const Options slice = SizeFor({}, 14, size_t{5} << 30);  // the smallest of an A100
  EXPECT_EQ(std::pair(slice.streams, slice.slots), std::pair(4U, 384U * 14));
  EXPECT_LT(H100({.pinned_bytes = size_t{1} << 30}).slots, H100().slots);
  const Options set = H100({.streams = 3, .slots = 20, .pinned_bytes = 1});
  EXPECT_EQ(std::pair(set.streams, set.slots), std::pair(3U, 20U));
}

TEST(Sizes, ASmallChunkSpreadsAndAFullDevicePacks) {
  const Options options = H100();
  const uint32_t full = options.streams * options.slots;
  EXPECT_EQ(ShapeFor(options, kSms, 32, 32), (Shape{32, 8, 1, 32}));
  EXPECT_EQ(ShapeFor(options, kSms, 256, 256), (Shape{256, 6, 1, 32}));
  EXPECT_EQ(ShapeFor(options, kSms, options.slots, full), (Shape{198, 1, 32, 32}));
  EXPECT_EQ(ShapeFor(options, kSms, 8, full), (Shape{8, 8, 1, 32})) << "it is not left to one warp";
}

TEST(Sizes, EveryShapeFitsTheStreamsMemoryAndGivesEachBlockAMessage) {
  for (const Options& options : {H100(), H100({.slots = 5}), H100({.block_messages = 1})}) {
    for (uint32_t messages = 1; messages <= options.slots; messages += 1 + messages / 7) {
      for (const uint32_t others : {0U, 100U, 7 * options.slots}) {
        const Shape shape = ShapeFor(options, kSms, messages, messages + others);
        ASSERT_TRUE(shape.blocks <= MostBlocks(options, kSms) &&
                    shape.block_messages <= shape.attempts &&
                    shape.warps - 1 < kernels::kMaxWarps &&
                    (shape.blocks - 1) * shape.block_messages < messages)
            << messages;
      }
    }
  }
}

TEST(SampleBudget, ALightLoadIsAllSampledAndAHeavyOneForAFiftiethOfTheTime) {
  using std::chrono::microseconds;
  const auto sampled = [](microseconds gap) {
    SampleBudget budget;
    int samples = 0;
    for (microseconds time{0}; time < std::chrono::seconds(100); time += gap) {
      if (!budget.Allows(Clock::time_point(std::chrono::hours(1) + time))) continue;
      budget.Charge(microseconds(100));
      ++samples;
    }
    return samples;
  };
  EXPECT_EQ(sampled(microseconds(10'000)), 10'000);
  EXPECT_NEAR(sampled(microseconds(250)), 20'200, 2);
}

}  // namespace
}  // namespace sigmill::cuda
