#include "client/channel_pool.h"

#include <gtest/gtest.h>

#include <set>

namespace sigmill::client {
namespace {

TEST(ChannelPool, ItGrowsWithTheRateAndShrinksAtAFailure) {
  Options options;
  options.address = "127.0.0.1:1";  // no channel connects before its first call
  for (const auto& [rate, wanted] : {std::pair(100'000, 1U), {500'000, 3U}, {9'000'000, 8U}}) {
    ChannelPool pool(options, *NewChannel(options));
    const auto used = [&] {
      std::set<ChannelPool::Channel> channels;
      for (int n = 0; n < 100; ++n) channels.insert(pool.Next());
      return channels.size();
    };
    for (int ms = 1; ms < 1000; ++ms) {
      pool.NoteSigned(rate / 1000, ChannelPool::Clock::time_point(std::chrono::milliseconds(ms)));
    }
    EXPECT_EQ(used(), wanted);
    pool.NoteFailure();
    EXPECT_EQ(used(), 1U);
  }
}

}  // namespace
}  // namespace sigmill::client
