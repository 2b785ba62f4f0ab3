// SampleInBall (Algorithm 29), a challenge to each sponge. `Xof` is Sponges, or a test's own
// stream.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cpu_fallback/batch/packing.h"
#include "cpu_fallback/batch/sampling.h"
#include "cpu_fallback/batch/sponges.h"
#include "mldsa/ball.h"

namespace sigmill::batch {

// The challenge c, as the SparseOffset of each of its terms.
template <class P>
struct Challenge {
  template <class Isa>
  void ToPoly_vartime(Poly<Isa>& c) const {
    c = {};
    for (const int offset : std::span(offsets, P::kTau)) {
      c.coefficients()[SparsePosition(offset)] = SparseIsNegative(offset) ? -1 : 1;
    }
  }

  int32_t offsets[P::kTau + 16];  // and what a last vector writes past them
};

// All lanes' shuffles at once, from so many candidates that they fall short once in thousands.
//
// A byte stands for each candidate, and holds the position that its term has by now. A candidate j
// that is accepted at step i sends the term that is at j to i, which is a comparison with all
// earlier bytes. Those of rejected candidates are dropped at the end.
template <class Isa, class P>
class BallShuffles {
 public:
  // block(lane) gives a lane's first block: the signs, and then the candidates.
  explicit BallShuffles(auto block) {
    Bytes candidates[kSquares * kLanes];
    for (int square = 0; square < kSquares; ++square) {
      Words words[kLanes];
      SIGMILL_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        words[lane] = Load<Words>(block(lane) + 8 + square * sizeof(Words));
      }
      Transpose(words);
      std::memcpy(candidates + square * kLanes, words, sizeof words);
    }

    constexpr auto kByte = Tabulate<Bytes>([](int b) { return b % 8; });
    constexpr auto kWordStart = Tabulate<Bytes>([](int b) { return b & 8; });
    Bytes positions[kSquares * kLanes] = {};
    Bytes accepted[kSquares * kLanes] = {};
    Bytes i = Bytes{} + (kN - P::kTau);  // 0 once a lane is done
    Unrolled<kWords>([&](auto word) SIGMILL_LAMBDA {
      SIGMILL_NO_UNROLL
      for (uint8_t byte = 0; byte < 8; ++byte) {
        const auto j = reinterpret_cast<Bytes>(
            Isa::ShuffleBytes(reinterpret_cast<Vec<Isa>>(candidates[word]),
                              reinterpret_cast<typename Isa::ByteVec>(kWordStart + byte)));
        const auto fits = reinterpret_cast<Bytes>((j <= i) & (i != 0));
        const Bytes to = fits != 0 ? i : j;
        SIGMILL_UNROLL
        for (int w = 0; w <= decltype(word)::kValue; ++w)
          positions[w] = positions[w] == j ? to : positions[w];
        positions[word] = kByte == byte ? j : positions[word];
        accepted[word] = kByte == byte ? fits : accepted[word];
        i -= fits;
      }
    });
    StoreByLane(positions, positions_);
    StoreByLane(accepted, accepted_);
  }

  // Returns false if the lane has too few terms.
  bool Take(int lane, uint64_t signs, Challenge<P>& c) const {
    int32_t* end = c.offsets;
    SIGMILL_UNROLL
    for (int n = 0; n < 8 * kWords; n += Isa::kWidth) {
      const uint32_t keep = Isa::SignBits(Isa::LoadBytes(accepted_[lane] + n) << 24);
      end = Append<Isa>(end, Isa::LoadBytes(positions_[lane] + n), keep);
    }
    constexpr auto kTerm = Tabulate<Vec<Isa>>([](int i) { return i; });
    SIGMILL_UNROLL
    for (int term = 0; term < P::kTau; term += Isa::kWidth) {
      const Vec<Isa> negative = (Vec<Isa>{} + static_cast<int32_t>(signs >> term)) >> kTerm & 1;
      Store(c.offsets + term, kN + negative * kN - Load<Vec<Isa>>(c.offsets + term));
    }
    return end == c.offsets + P::kTau;
  }

 private:
  using Words = typename Isa::Words;
  using Bytes = typename VectorOf<uint8_t, sizeof(Words)>::Type;
  static constexpr int kLanes = batch::kLanes<Isa>;
  static constexpr int kWords = CeilDiv(P::kTau + 15, 8);
  static constexpr int kSquares = CeilDiv(kWords, kLanes);
  static_assert(8 + kSquares * sizeof(Words) <= kShake256Rate);
  static_assert(SparseOffset(1, false) == kN - 1 && SparseOffset(1, true) == 2 * kN - 1);

  using ByLane = uint8_t[kLanes][kSquares * sizeof(Words)];

  SIGMILL_INLINE static void StoreByLane(const Bytes* by_word, ByLane& by_lane) {
    SIGMILL_UNROLL
    for (int square = 0; square < kSquares; ++square) {
      Words words[kLanes];
      SIGMILL_UNROLL
      for (int w = 0; w < kLanes; ++w)
        words[w] = reinterpret_cast<Words>(by_word[square * kLanes + w]);
      Transpose(words);
      SIGMILL_UNROLL
      for (int lane = 0; lane < kLanes; ++lane)
        Store(by_lane[lane] + square * sizeof(Words), words[lane]);
    }
  }

  alignas(64) ByLane positions_;
  alignas(64) ByLane accepted_;
};

// Into *at(lane), for each lane in `wanted`.
template <class Isa, class P, class Xof, class At>
void SampleInBall_vartime(Xof& xof, LaneMask wanted, At at) {
  struct Lane {
    void Place(int i, int j, int term, bool negative) {
      if (const int earlier = owners[j]; earlier != 0) {
        owners[i] = static_cast<uint8_t>(earlier);
        challenge->offsets[earlier - 1] -= i - j;
      }
      challenge->offsets[term] = SparseOffset(j, negative);
      owners[j] = static_cast<uint8_t>(term + 1);
    }
    uint8_t owners[kN];  // one plus the term at each position, or 0
    uint8_t block[kShake256Rate];
    Challenge<P>* challenge;
    BallSampler<P> sampler;
  } lanes[kLanes<Isa>];
  const auto block = [&](int i) { return lanes[i].block; };

  xof.template Squeeze<kShake256Rate, kShake256Rate>(block, wanted);
  if constexpr (kLanes<Isa> >= 4) {
    if (std::popcount(wanted) > 1) {
      const BallShuffles<Isa, P> shuffles(block);
      for (LaneMask rest = wanted; rest != 0; rest &= rest - 1) {
        const int i = std::countr_zero(rest);
        if (shuffles.Take(i, Load<uint64_t>(block(i)), *at(i))) wanted &= ~(1U << i);
      }
    }
  }

  // What is left goes one candidate at a time.
  for (bool first = true; wanted != 0; first = false) {
    if (!first) xof.template Squeeze<kShake256Rate, kShake256Rate>(block, wanted);
    for (LaneMask rest = wanted; rest != 0; rest &= rest - 1) {
      const int i = std::countr_zero(rest);
      Lane& lane = lanes[i];
      if (first) {
        std::ranges::fill(lane.owners, 0);
        lane.challenge = at(i);
      }
      BallSampler<P> sampler = first ? BallSampler<P>(Load<uint64_t>(lane.block)) : lane.sampler;
      for (int byte = first ? 8 : 0; byte < kShake256Rate && !sampler.done(); byte += 8) {
        sampler.Feed_vartime(Load<uint64_t>(lane.block + byte), lane);
      }
      lane.sampler = sampler;
      if (sampler.done()) wanted &= ~(1U << i);
    }
  }
}

}  // namespace sigmill::batch
