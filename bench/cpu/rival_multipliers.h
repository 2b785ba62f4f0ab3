// The multipliers that lost to the ones in cpu_fallback/batch/multipliers.h, for x86.
#pragma once

#include <immintrin.h>

#include "cpu_fallback/batch/lanes.h"
#include "cpu_fallback/batch/multipliers.h"

namespace sigmill::bench {

// The Isa, with 32-bit by 32-bit products in 64-bit lanes.
template <class Isa>
struct WideLanes : Isa {
  using Vec = typename Isa::Vec;
  using Longs = typename batch::VectorOf<long long, sizeof(Vec)>::Type;  // NOLINT: as __m256i

  SIGMILL_INLINE static Longs Even(Vec a) { return Isa::Raw(a); }
  SIGMILL_INLINE static Longs Odd(Vec a) { return Isa::OddLanes(Isa::Raw(a)); }
  SIGMILL_INLINE static Longs Product(Longs a, Longs b) {
    if constexpr (sizeof a == 32) {
      return _mm256_mul_epi32(a, b);
    } else {
      return _mm512_mul_epi32(a, b);
    }
  }

  // The low (Half 0) or high halves of the even and the odd products, back in their lanes.
  template <int Half>
  SIGMILL_INLINE static Vec Join(Longs even, Longs odd) {
    const Vec a = Isa::AsVec(Half == 1 ? Isa::OddLanes(even) : even);
    const Vec b = Isa::AsVec(Half == 1 ? odd : odd << 32);
    return batch::Shuffle<[](int i) { return i + i % 2 * Isa::kWidth; }>(a, b);
  }

  SIGMILL_INLINE static Vec MulHigh(Vec a, Vec b) {
    return Join<1>(Product(Even(a), Even(b)), Product(Odd(a), Odd(b)));
  }
};

template <class Isa>
using Barrett = batch::BarrettMultiplier<WideLanes<Isa>>;

// With the factor's product with 1/q prepared too, as Dilithium's AVX2 code has it: six products.
template <class Isa>
struct Montgomery {
  using W = WideLanes<Isa>;
  using Vec = typename Isa::Vec;
  struct Factor {
    Vec value;
    Vec over_q;
  };
  static constexpr int32_t kBound = kQ;

  static Factor Prepare(Vec factors) {
    Factor prepared{};
    for (int i = 0; i < Isa::kWidth; ++i) {
      prepared.value[i] = Centered(MulMod(factors[i], kMontgomeryOne));
      prepared.over_q[i] =
          static_cast<int32_t>(static_cast<uint32_t>(prepared.value[i]) * kQInverse);
    }
    return prepared;
  }

  SIGMILL_INLINE static Vec Mul(Vec a, const Factor& f) {
    const auto half = [](auto x, auto value, auto over_q) SIGMILL_LAMBDA {
      return W::Product(x, value) - W::Product(W::Product(x, over_q), W::Even(Vec{} + kQ));
    };
    return W::template Join<1>(half(W::Even(a), W::Even(f.value), W::Even(f.over_q)),
                               half(W::Odd(a), W::Odd(f.value), W::Odd(f.over_q)));
  }
};

// The tailored reduction of Zheng, Zhu, Song, Wang and Zhao: z - (z >> 23) * q. It only takes
// products up to 2^40, so it serves the first layer of an NTT, of inputs up to kMaxInput.
template <class Isa>
struct Tailored {
  using W = WideLanes<Isa>;
  using Vec = typename Isa::Vec;
  using Factor = Vec;
  static constexpr int32_t kMaxInput = 1 << 17;

  static Factor Prepare(Vec factors) { return factors - ((factors > kQ / 2) & kQ); }

  SIGMILL_INLINE static typename W::Longs Reduce(typename W::Longs z) {
    const auto top =
        reinterpret_cast<typename W::Longs>(reinterpret_cast<typename Isa::Words>(z) >> 23);
#ifdef __AVX512IFMA__
    return _mm512_madd52lo_epu64(z, top, _mm512_set1_epi64(-kQ));
#else
    return z - W::Product(top, W::Even(Vec{} + kQ));
#endif
  }

  SIGMILL_INLINE static Vec Mul(Vec a, const Factor& f) {
    return W::template Join<0>(Reduce(W::Product(W::Even(a), W::Even(f))),
                               Reduce(W::Product(W::Odd(a), W::Odd(f))));
  }
};

// The first layer of an NTT, which is where all of the rivals can run.
template <class Isa, class Multiplier>
SIGMILL_INLINE void FirstLayer(const batch::Poly<Isa>& in,
                               const typename Multiplier::Factor& factor,
                               batch::Poly<Isa>& __restrict out) {
  SIGMILL_UNROLL
  for (int i = 0; i < Isa::kVectors / 2; ++i) {
    const auto t = Multiplier::Mul(in[i + Isa::kVectors / 2], factor);
    out[i + Isa::kVectors / 2] = in[i] - t;
    out[i] = in[i] + t;
  }
}

// Whether it multiplies all that the first layer of ML-DSA-44's y can hold, at a spacing of 257.
template <class Isa, class Multiplier>
bool MultipliesCorrectly() {
  using Vec = typename Isa::Vec;
  const auto factor = Multiplier::Prepare(Vec{} + Zeta(1));
  const int32_t offset = Multiplier::Mul(Vec{}, factor)[0];
  for (int32_t a = -Tailored<Isa>::kMaxInput; a <= Tailored<Isa>::kMaxInput; a += 257) {
    const int32_t product = Multiplier::Mul(Vec{} + a, factor)[a & (Isa::kWidth - 1)];
    if (Canonical(product - offset) != MulMod(a, Zeta(1))) return false;
  }
  return true;
}

}  // namespace sigmill::bench
