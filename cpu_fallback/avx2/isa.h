// AVX2, with BMI1 and BMI2 for the scalar Keccak. batch/lanes.h describes the members.
#pragma once

#include <immintrin.h>

#include <cstdint>
#include <string_view>

#include "cpu_fallback/batch/compress_table.h"
#include "cpu_fallback/batch/lanes.h"
#include "cpu_fallback/batch/multipliers.h"
#include "mldsa/keccak.h"

namespace sigmill::avx2 {

struct Isa : batch::VectorTypes<32> {
  static constexpr std::string_view kName = "avx2";
  using Words = batch::VectorOf<uint64_t, 32>::Type;
  using Multiplier = batch::HalfwordMultiplier<Isa>;
  static constexpr int kScalarKeccakLanes = 1;
  static constexpr int kHeldVectors = 8;
  static constexpr int kHeldSums = 8;

  template <class V>
  SIGMILL_INLINE static __m256i Raw(V v) {
    return reinterpret_cast<__m256i>(v);
  }
  SIGMILL_INLINE static Vec AsVec(__m256i v) { return reinterpret_cast<Vec>(v); }

  struct Keccak : KeccakOps<Words> {
    SIGMILL_INLINE static void Pin(Words& a) { __asm__ volatile("" : "+x"(a)); }
    template <int Bits>
    SIGMILL_INLINE static Words Rotate(Words a) {
      if constexpr (Bits % 8 == 0) {
        constexpr auto kBytes =
            batch::Tabulate<ByteVec>([](int i) { return (i & 8) + ((i - Bits / 8) & 7); });
        return reinterpret_cast<Words>(_mm256_shuffle_epi8(Raw(a), Raw(kBytes)));
      } else if constexpr (Bits == 1) {
        return (a + a) | (a >> 63);  // more ports add than shift
      } else {
        return KeccakOps::Rotate<Bits>(a);
      }
    }
  };

  struct Wide {
    __m256i even;
    __m256i odd;
  };

  SIGMILL_INLINE static __m256i OddLanes(__m256i a) {
    return _mm256_castps_si256(_mm256_movehdup_ps(_mm256_castsi256_ps(a)));
  }

  SIGMILL_INLINE static Wide MulAdd(Wide sum, Vec a, Vec b) {
    return {sum.even + _mm256_mul_epi32(Raw(a), Raw(b)),
            sum.odd + _mm256_mul_epi32(OddLanes(Raw(a)), OddLanes(Raw(b)))};
  }

  SIGMILL_INLINE static Vec Reduce(Wide sum) {
    const auto cancel_low = [](__m256i a) SIGMILL_LAMBDA {
      const __m256i m = _mm256_mul_epi32(a, _mm256_set1_epi32(kQInverse));
      return a - _mm256_mul_epi32(m, _mm256_set1_epi32(kQ));
    };
    return AsVec(_mm256_blend_epi32(OddLanes(cancel_low(sum.even)), cancel_low(sum.odd), 0xAA));
  }

  SIGMILL_INLINE static Vec DotHalves(Vec a, Vec b) {
    return AsVec(_mm256_madd_epi16(Raw(a), Raw(b)));
  }
  SIGMILL_INLINE static Vec MulSmall(Vec a, int32_t c) { return DotHalves(a, Vec{} + c); }

  SIGMILL_INLINE static Vec ToBytes(Vec a, Vec b, Vec c, Vec d) {
    return AsVec(_mm256_packus_epi16(_mm256_packus_epi32(Raw(a), Raw(b)),
                                     _mm256_packus_epi32(Raw(c), Raw(d))));
  }
  SIGMILL_INLINE static Vec DotBytes(Vec a, Vec b) {
    return AsVec(_mm256_maddubs_epi16(Raw(a), Raw(b)));
  }

  SIGMILL_INLINE static Vec LoadBytes(const uint8_t* from) {
    return AsVec(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
  }

  SIGMILL_INLINE static uint32_t SignBits(Vec a) {
    return static_cast<uint32_t>(_mm256_movemask_ps(reinterpret_cast<__m256>(a)));
  }

  SIGMILL_INLINE static Vec Compress(Vec a, uint32_t keep) {
    const Vec lanes = LoadBytes(batch::kCompressTable<kWidth, 1>[keep].data());
    return AsVec(_mm256_permutevar8x32_epi32(Raw(a), Raw(lanes)));
  }

  SIGMILL_INLINE static Vec ShuffleBytes(Vec a, ByteVec indices) {
    return AsVec(_mm256_shuffle_epi8(Raw(a), Raw(indices)));
  }

  SIGMILL_INLINE static Vec LoadChunks(const uint8_t* from, int stride) {
    return AsVec(_mm256_set_m128i(batch::Load<__m128i>(from + stride), batch::Load<__m128i>(from)));
  }

  SIGMILL_INLINE static void StoreChunks(Vec a, uint8_t* to, int stride) {
    batch::Store(to, _mm256_castsi256_si128(Raw(a)));
    batch::Store(to + stride, _mm256_extracti128_si256(Raw(a), 1));
  }
};

}  // namespace sigmill::avx2
