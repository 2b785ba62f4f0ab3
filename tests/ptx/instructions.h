// What translated PTX calls: the instructions that are more than one expression in C++. Each access
// to memory and each meeting of a warp goes through the simulator's checks.
#pragma once

#include <cuda_runtime.h>

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "kernels/layout.h"
#include "tests/simt/grid.h"

extern "C" uint4 dynamic_shared_memory[];

namespace sigmill::ptx {

struct Entry {
  std::string_view name;  // in lower case
  int algorithm;          // or -1 for all
  std::variant<void (*)(kernels::Chunk), void (*)(kernels::KeyJob)> function;
};
std::vector<Entry> Entries();

// The condition code. No thread yields between the instruction that sets it and the one that reads
// it.
inline uint32_t carry = 0;

// Shared memory has addresses of 32 bits, and on a GPU a kernel's part does not start at 0.
inline constexpr uint32_t kSharedStart = 1024;

SIGMILL_INLINE uint64_t Address(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
SIGMILL_INLINE uint64_t Shared(uint32_t address) {
  return Address(dynamic_shared_memory) + address - kSharedStart;
}

template <class T, int N>
struct Vector {
  T at[N];
};

// NOLINTBEGIN(performance-no-int-to-ptr)
template <class T, int N>
SIGMILL_INLINE Vector<T, N> Read(uint64_t address) {
  Vector<T, N> vector;
  std::memcpy(&vector, reinterpret_cast<const void*>(address), sizeof vector);
  return vector;
}

template <class T, int N>
[[gnu::noinline]] Vector<T, N> Load(uint64_t address) {
  simt::CheckAccess(reinterpret_cast<const void*>(address), sizeof(T) * N, false);
  return Read<T, N>(address);
}

template <class T, int N>
[[gnu::noinline]] void Store(uint64_t address, Vector<T, N> vector) {
  simt::CheckAccess(reinterpret_cast<const void*>(address), sizeof vector, true);
  std::memcpy(reinterpret_cast<void*>(address), &vector, sizeof vector);
}

inline uint32_t Atomic(uint64_t address, uint32_t add, uint32_t bits) {
  return simt::Atomic(reinterpret_cast<uint32_t*>(address), add, bits);
}
// NOLINTEND(performance-no-int-to-ptr)

inline void SyncWarp(uint32_t mask, int line) {
  simt::Meet(simt::Meeting::kSyncWarp, mask, 0, 0, line);
}
inline void SyncThreads(int line) { simt::Meet(simt::Meeting::kSyncThreads, ~0U, 0, 0, line); }
inline uint32_t Ballot(bool vote, uint32_t mask, int line) {
  return simt::Meet(simt::Meeting::kBallot, mask, vote ? 1 : 0, 0, line);
}
inline uint32_t Shuffle(uint32_t value, uint32_t lane, uint32_t clamp, uint32_t mask, int line) {
  if (clamp != 31) std::abort();  // a warp in segments
  return simt::Meet(simt::Meeting::kShuffle, mask, value, lane, line);
}

// mma.m8n8k16 has the fragments of the first quarter of mma.m16n8k32.
[[gnu::noinline]] inline Vector<uint32_t, 4> MatrixProduct(Vector<uint32_t, 4> a,
                                                           Vector<uint32_t, 2> b,
                                                           Vector<uint32_t, 4> c) {
  simt::MatrixMulAdd(reinterpret_cast<int32_t*>(c.at), a.at, b.at);
  return c;
}

template <class T>
SIGMILL_INLINE T Min(T a, T b) {
  return a < b ? a : b;
}
template <class T>
SIGMILL_INLINE T Max(T a, T b) {
  return a > b ? a : b;
}

SIGMILL_INLINE uint32_t MulHigh(int32_t a, int32_t b) { return int64_t{a} * b >> 32; }
SIGMILL_INLINE uint32_t MulHigh(uint32_t a, uint32_t b) { return uint64_t{a} * b >> 32; }
SIGMILL_INLINE uint16_t MulHigh(uint16_t a, uint16_t b) { return uint32_t{a} * b >> 16; }

SIGMILL_INLINE uint32_t AddCarryOut(uint32_t a, uint32_t b, uint32_t& out) {
  out = a + b < a ? 1 : 0;
  return a + b;
}

// Bit 4a + 2b + c of the table is the result for those three bits.
template <uint64_t Table>
[[gnu::noinline]] uint32_t Lop3(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t result = 0;
  SIGMILL_UNROLL
  for (int row = 0; row < 8; ++row) {
    if ((Table >> row & 1) == 0) continue;
    result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

// An amount past the width counts as the width.
template <class T>
SIGMILL_INLINE T ShiftLeft(T a, uint32_t amount) {
  return amount < 8 * sizeof(T) ? static_cast<T>(static_cast<uint64_t>(a) << amount) : 0;
}
template <class T>
SIGMILL_INLINE T ShiftRight(T a, uint32_t amount) {
  if (amount < 8 * sizeof(T)) return a >> amount;
  return std::is_signed_v<T> ? a >> (8 * sizeof(T) - 1) : 0;
}

SIGMILL_INLINE uint32_t FunnelLeft(uint32_t low, uint32_t high, uint32_t amount) {
  return (uint64_t{high} << 32 | low) << (amount & 31) >> 32;
}

SIGMILL_INLINE uint32_t FunnelRight(uint32_t low, uint32_t high, uint32_t amount) {
  return (uint64_t{high} << 32 | low) >> (amount & 31);
}

// Without a sign; there is no overload for one.
template <std::unsigned_integral T>
SIGMILL_INLINE T ExtractBits(T a, uint8_t position, uint8_t length) {
  return ShiftRight(a, position) & (ShiftLeft<T>(1, length) - 1);
}

template <class T>
SIGMILL_INLINE T InsertBits(T field, T into, uint8_t position, uint8_t length) {
  const T mask = ShiftLeft<T>(ShiftLeft<T>(1, length) - 1, position);
  return (into & ~mask) | (ShiftLeft(field, position) & mask);
}

// The top bit of a selector asks for the byte's sign in all of its bits.
[[gnu::noinline]] inline uint32_t Permute(uint32_t low, uint32_t high, uint32_t selectors) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const auto byte = static_cast<int8_t>((uint64_t{high} << 32 | low) >> (8 * (selectors & 7)));
    result |= uint32_t{static_cast<uint8_t>(selectors & 8 ? byte >> 7 : byte)} << (8 * i);
  }
  return result;
}

inline uint32_t ReverseBits(uint32_t a) {
  uint32_t reversed = 0;
  for (int i = 0; i < 32; ++i) reversed |= (a >> i & 1) << (31 - i);
  return reversed;
}

// The left shift that brings the highest set bit to the top.
inline uint32_t ShiftToTop(uint32_t a) { return a == 0 ? ~0U : std::countl_zero(a); }

}  // namespace sigmill::ptx
