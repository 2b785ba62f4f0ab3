#include "server/core/memory.h"

#include <gtest/gtest.h>

#include <list>

#include "base/retry.h"

namespace sigmill::server {
namespace {

constexpr size_t kMib = size_t{1} << 20;

// Takes leases of this size until one is refused, and returns their total.
size_t Fill(Memory& memory, uint64_t account, size_t each, std::list<Memory::Lease>& leases) {
  size_t total = 0;
  while (leases.emplace_back(memory, account).Reserve(each).ok()) total += each;
  return total;
}

TEST(Memory, OneCallerGetsUnderHalfAndLeavesRoomForItsSmallCalls) {
  Memory memory(64 * kMib);
  std::list<Memory::Lease> leases;
  EXPECT_EQ(Fill(memory, 1, kMib, leases), 28 * kMib);
  EXPECT_GT(Hint(Memory::Lease(memory, 1).Reserve(kMib), kRetryAfterMs), 0);
  EXPECT_TRUE(Memory::Lease(memory, 1).Reserve(Memory::kSmallBytes).ok());
  EXPECT_EQ(Fill(memory, 2, kMib, leases), 14 * kMib);
  leases.clear();
  EXPECT_EQ(memory.held(), 0);
  EXPECT_EQ(Fill(memory, 1, kMib, leases), 28 * kMib);
}

TEST(Memory, ANewcomerIsServedHoweverManyCameBefore) {
  Memory memory(64 * kMib);
  std::list<Memory::Lease> leases;
  for (uint64_t account = 0; account < 100; ++account) {
    EXPECT_GT(Fill(memory, account, Memory::kCallBytes, leases), 0);
  }
  EXPECT_LE(memory.held(), memory.total() + 100 * Memory::kSureBytes);
}

}  // namespace
}  // namespace sigmill::server
