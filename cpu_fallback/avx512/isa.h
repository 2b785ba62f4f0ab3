// AVX-512 F, BW, DQ and VL, as on Skylake servers. batch/lanes.h describes the members.
#pragma once

#include <immintrin.h>

#include <cstdint>
#include <string_view>

#include "cpu_fallback/avx512/keccak.h"
#include "cpu_fallback/batch/lanes.h"
#include "cpu_fallback/batch/multipliers.h"

namespace sigmill::avx512 {

struct Isa : batch::VectorTypes<64> {
  static constexpr std::string_view kName = "avx512";
  using Words = batch::VectorOf<uint64_t, 64>::Type;
  using Multiplier = batch::HalfwordMultiplier<Isa>;
  static constexpr int kScalarKeccakLanes = 0;
  static constexpr int kHeldVectors = kVectors;  // the whole polynomial
  static constexpr int kHeldSums = 4;
  static constexpr bool kPermutesHalves = true;

  template <class V>
  SIGMILL_INLINE static __m512i Raw(V v) {
    return reinterpret_cast<__m512i>(v);
  }
  SIGMILL_INLINE static Vec AsVec(__m512i v) { return reinterpret_cast<Vec>(v); }

  using Keccak = avx512::Keccak<64>;
  using HalfKeccak = avx512::Keccak<32>;  // it has more ports

  struct Wide {
    __m512i even;
    __m512i odd;
  };

  SIGMILL_INLINE static __m512i OddLanes(__m512i a) {
    return _mm512_castps_si512(_mm512_movehdup_ps(_mm512_castsi512_ps(a)));
  }

  SIGMILL_INLINE static Wide MulAdd(Wide sum, Vec a, Vec b) {
    return {sum.even + _mm512_mul_epi32(Raw(a), Raw(b)),
            sum.odd + _mm512_mul_epi32(OddLanes(Raw(a)), OddLanes(Raw(b)))};
  }

  SIGMILL_INLINE static Vec Reduce(Wide sum) {
    const auto cancel_low = [](__m512i a) SIGMILL_LAMBDA {
      const __m512i m = _mm512_mul_epi32(a, _mm512_set1_epi32(kQInverse));
      return a - _mm512_mul_epi32(m, _mm512_set1_epi32(kQ));
    };
    return AsVec(_mm512_mask_shuffle_epi32(cancel_low(sum.odd), 0x5555, cancel_low(sum.even),
                                           _MM_PERM_DDBB));
  }

  SIGMILL_INLINE static Vec DotHalves(Vec a, Vec b) {
    return AsVec(_mm512_madd_epi16(Raw(a), Raw(b)));
  }
  SIGMILL_INLINE static Vec MulSmall(Vec a, int32_t c) { return DotHalves(a, Vec{} + c); }

  SIGMILL_INLINE static Vec ToBytes(Vec a, Vec b, Vec c, Vec d) {
    return AsVec(_mm512_packus_epi16(_mm512_packus_epi32(Raw(a), Raw(b)),
                                     _mm512_packus_epi32(Raw(c), Raw(d))));
  }
  SIGMILL_INLINE static Vec DotBytes(Vec a, Vec b) {
    return AsVec(_mm512_maddubs_epi16(Raw(a), Raw(b)));
  }

  SIGMILL_INLINE static Vec LoadBytes(const uint8_t* from) {
    return AsVec(_mm512_cvtepu8_epi32(batch::Load<__m128i>(from)));
  }

  SIGMILL_INLINE static uint32_t SignBits(Vec a) { return _mm512_movepi32_mask(Raw(a)); }

  // Into a register: the form that stores to memory is microcoded on Zen 4.
  SIGMILL_INLINE static Vec Compress(Vec a, uint32_t keep) {
    return AsVec(_mm512_mask_compress_epi32(Raw(a), static_cast<__mmask16>(keep), Raw(a)));
  }

  SIGMILL_INLINE static Vec ShuffleBytes(Vec a, ByteVec indices) {
    return AsVec(_mm512_shuffle_epi8(Raw(a), Raw(indices)));
  }

  SIGMILL_INLINE static Vec LoadChunks(const uint8_t* from, int stride) {
    __m512i a = _mm512_broadcast_i32x4(batch::Load<__m128i>(from));
    a = _mm512_inserti32x4(a, batch::Load<__m128i>(from + stride), 1);
    a = _mm512_inserti32x4(a, batch::Load<__m128i>(from + 2 * stride), 2);
    return AsVec(_mm512_inserti32x4(a, batch::Load<__m128i>(from + 3 * stride), 3));
  }

  SIGMILL_INLINE static void StoreChunks(Vec a, uint8_t* to, int stride) {
    batch::Store(to, _mm512_castsi512_si128(Raw(a)));
    batch::Store(to + stride, _mm512_extracti32x4_epi32(Raw(a), 1));
    batch::Store(to + 2 * stride, _mm512_extracti32x4_epi32(Raw(a), 2));
    batch::Store(to + 3 * stride, _mm512_extracti32x4_epi32(Raw(a), 3));
  }
};

}  // namespace sigmill::avx512
