// Advanced SIMD, which every AArch64 processor has. batch/lanes.h describes the members.
#pragma once

#include <arm_neon.h>

#include <cstdint>
#include <string_view>

#include "cpu_fallback/batch/compress_table.h"
#include "cpu_fallback/batch/lanes.h"
#include "cpu_fallback/batch/multipliers.h"
#include "mldsa/keccak.h"

namespace sigmill::neon {

struct Isa : batch::VectorTypes<16> {
  static constexpr std::string_view kName = "neon";
  using Words = batch::VectorOf<uint64_t, 16>::Type;
  using Multiplier = batch::BarrettMultiplier<Isa, 31>;
  static constexpr int kScalarKeccakLanes = 1;
  static constexpr int kHeldVectors = 16;
  static constexpr int kHeldSums = 16;

  struct Keccak : KeccakOps<Words> {
    SIGMILL_INLINE static void Pin(Words& a) { __asm__ volatile("" : "+w"(a)); }
    template <int Bits>
    SIGMILL_INLINE static Words Rotate(Words a) {
      return vsriq_n_u64(vshlq_n_u64(a, Bits), a, 64 - Bits);
    }
  };

  struct Wide {
    int64x2_t low;
    int64x2_t high;
  };

  SIGMILL_INLINE static Wide MulAdd(Wide sum, Vec a, Vec b) {
    return {vmlal_s32(sum.low, vget_low_s32(a), vget_low_s32(b)), vmlal_high_s32(sum.high, a, b)};
  }

  SIGMILL_INLINE static Vec Reduce(Wide sum) {
    const auto bottoms =
        vuzp1q_u32(vreinterpretq_u32_s64(sum.low), vreinterpretq_u32_s64(sum.high));
    const Wide cancelled = MulAdd(sum, vreinterpretq_s32_u32(bottoms * kQInverse), Vec{} - kQ);
    return vuzp2q_s32(vreinterpretq_s32_s64(cancelled.low), vreinterpretq_s32_s64(cancelled.high));
  }

  SIGMILL_INLINE static Vec MulHigh(Vec a, Vec b) { return vqrdmulhq_s32(a, b); }
  SIGMILL_INLINE static Vec MulSmall(Vec a, int32_t c) { return a * c; }

  SIGMILL_INLINE static Vec LoadBytes(const uint8_t* from) {
    constexpr auto kSpread =
        batch::Tabulate<ByteVec>([](int i) { return i % 4 == 0 ? i / 4 : -1; });
    return ShuffleBytes(vdupq_n_s32(batch::Load<int32_t>(from)), kSpread);
  }

  SIGMILL_INLINE static uint32_t SignBits(Vec a) {
    return static_cast<uint32_t>(vaddvq_s32((a >> 31) & Vec{1, 2, 4, 8}));
  }

  SIGMILL_INLINE static Vec Compress(Vec a, uint32_t keep) {
    return ShuffleBytes(a, batch::Load<ByteVec>(batch::kCompressTable<kWidth, 4>[keep].data()));
  }

  SIGMILL_INLINE static Vec ShuffleBytes(Vec a, ByteVec indices) {
    return vreinterpretq_s32_s8(vqtbl1q_s8(vreinterpretq_s8_s32(a), vreinterpretq_u8_s8(indices)));
  }

  SIGMILL_INLINE static Vec LoadChunks(const uint8_t* from, int /*stride*/) {
    return batch::Load<Vec>(from);
  }
  SIGMILL_INLINE static void StoreChunks(Vec a, uint8_t* to, int /*stride*/) {
    batch::Store(to, a);
  }
};

}  // namespace sigmill::neon
