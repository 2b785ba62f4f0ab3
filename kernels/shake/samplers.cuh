// The rejection samplers, a thread each. `Xof` is a Sponge that has absorbed its input, or a test's
// own stream. They squeeze for as long as they need.
#pragma once

#include <cstdint>

#include "kernels/device.cuh"
#include "kernels/shake/sponge.cuh"
#include "mldsa/ball.h"
#include "mldsa/field.h"

namespace sigmill::kernels {

// Algorithm 30: calls take(j, coefficient) for each j.
template <class Xof, class Take>
SIGMILL_DEVICE void RejNttPoly_vartime(Xof& xof, Take take) {
  for (int j = 0; j < kN;) {
    xof.Permute();
    SIGMILL_NO_UNROLL
    for (int word = 0; word < Xof::kRateWords; word += 3) {
      const uint64_t words[3] = {xof.TurnBlock(), xof.TurnBlock(), xof.TurnBlock()};
      SIGMILL_UNROLL
      for (int bit = 0; bit < 3 * 64; bit += 24) {
        uint64_t bits = words[bit / 64] >> (bit % 64);
        if (bit % 64 > 40) bits |= words[bit / 64 + 1] << (64 - bit % 64);
        const auto candidate = static_cast<int32_t>(bits & ((1 << 23) - 1));
        if (candidate < kQ && j < kN) take(j++, candidate);
      }
    }
  }
}

// A thread's memory for BallSampler. An odd size in words spreads the threads over the banks.
template <class P>
struct BallStorage {
  static constexpr int kOffsetWords = CeilDiv(P::kTau, 2) | 1;

  SIGMILL_DEVICE uint8_t& owner(int position) {
    return reinterpret_cast<uint8_t*>(owners)[position];
  }
  SIGMILL_DEVICE uint16_t& offset(int term) { return offsets[term]; }

  uint32_t owners[kN / 4];
  uint16_t offsets[2 * kOffsetWords];
};

// Algorithm 29, as the SparseOffset of each term. Takes a BallStorage of shared memory per thread.
template <class P, class Xof>
SIGMILL_DEVICE void SampleInBall_vartime(Xof& xof, uint16_t* offsets) {
  auto& storage = ThreadShared<BallStorage<P>>();
  SIGMILL_UNROLL
  for (uint32_t& word : storage.owners) word = 0;

  BallSampler<P> sampler;
  for (bool first = true; !sampler.done(); first = false) {
    CountTrip<14>();
    xof.Permute();
    if (first) sampler = BallSampler<P>(xof.TurnBlock());
    SIGMILL_NO_UNROLL
    for (int word = first ? 1 : 0; word < Xof::kRateWords; ++word) {
      CountTrip<15>();
      sampler.Feed_vartime(xof.TurnBlock(), storage);
      if (sampler.done()) break;
    }
  }

  SIGMILL_UNROLL
  for (int term = 0; term < P::kTau; term += 8) {
    uint32_t pairs[4] = {};
    SIGMILL_UNROLL
    for (int i = 0; i < 8; ++i) {
      if (term + i < P::kTau) pairs[i / 2] |= uint32_t{storage.offset(term + i)} << (i % 2 * 16);
    }
    Store4(reinterpret_cast<uint32_t*>(offsets + term), pairs);
  }
}

}  // namespace sigmill::kernels
