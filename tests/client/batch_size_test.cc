#include "client/batch_size.h"

#include <gtest/gtest.h>

namespace sigmill::client {
namespace {

using namespace std::chrono_literals;

constexpr BatchSize::Clock::time_point kNow{1h};

TEST(BatchSize, CallsThatTimeOutTogetherHalveItOnce) {
  BatchSize size(8s);
  for (int call = 0; call < 8; ++call) size.NoteTimeout(256);
  EXPECT_EQ(size.get(kNow), 128);
}

TEST(BatchSize, ItGrowsBackWhileCallsAreQuick) {
  BatchSize size(8s);
  for (int call = 0; call < 20; ++call) size.NoteTimeout(size.get(kNow));
  EXPECT_EQ(size.get(kNow), 1);
  size.NoteSuccess(1, 3s);
  EXPECT_EQ(size.get(kNow), 1);
  for (const size_t next : {2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 1024}) {
    size.NoteSuccess(size.get(kNow), 2s);
    EXPECT_EQ(size.get(kNow), next);
  }
  size.NoteSuccess(1, 1s);
  EXPECT_EQ(size.get(kNow), 1024);
}

TEST(BatchSize, AQuotaHoldsItDownForAMinute) {
  BatchSize size(8s);
  size.NoteQuota(50, kNow);
  size.NoteSuccess(50, 1ms);
  EXPECT_EQ(size.get(kNow + 59s), 50);
  EXPECT_EQ(size.get(kNow + 60s), 1024);
}

}  // namespace
}  // namespace sigmill::client
