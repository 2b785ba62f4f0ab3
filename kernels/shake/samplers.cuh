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

// A thread's shared memory for BallSampler, laid out as a Challenge.
struct BallStorage {
  SIGMILL_DEVICE void Place(int i, int j, int /*term*/, bool negative) {
    auto* const lanes = reinterpret_cast<uint16_t*>(words);
    const uint32_t from = j, to = i, shift = from / kWarp * 2;
    const uint32_t before = lanes[from % kWarp];
    lanes[from % kWarp] =
        static_cast<uint16_t>((before & ~(3U << shift)) | (negative ? 3U : 1U) << shift);
    lanes[to % kWarp] |= static_cast<uint16_t>((before >> shift & 3) << (to / kWarp * 2));
  }

  uint32_t words[sizeof(Challenge) / 4 + 1];  // an odd size spreads the threads over the banks
};

// Algorithm 29.
template <class P, class Xof>
SIGMILL_DEVICE void SampleInBall_vartime(Xof& xof, BallStorage& storage, Challenge& c) {
  SIGMILL_UNROLL
  for (uint32_t& word : storage.words) word = 0;

  BallSampler<P> sampler;
  for (bool first = true; !sampler.done(); first = false) {
    xof.Permute();
    if (first) sampler = BallSampler<P>(xof.TurnBlock());
    SIGMILL_NO_UNROLL
    for (int word = first ? 1 : 0; word < Xof::kRateWords; ++word) {
      sampler.Feed_vartime(xof.TurnBlock(), storage);
      if (sampler.done()) break;
    }
  }

  SIGMILL_UNROLL
  for (uint32_t i = 0; i < sizeof c / 4; i += 4) {
    Store4(reinterpret_cast<uint32_t*>(&c) + i, &storage.words[i]);
  }
}

}  // namespace sigmill::kernels
