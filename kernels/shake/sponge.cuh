// SHAKE with one sponge in each thread. The state stays in registers, so every index into it must
// be known at compile time.
#pragma once

#include <cstdint>

#include "kernels/device.cuh"
#include "kernels/instructions.cuh"
#include "mldsa/keccak.h"

namespace sigmill::kernels {

static __constant__ const KeccakRoundConstants kRoundConstants = MakeKeccakRoundConstants();

struct ThreadKeccak : KeccakOps<uint64_t> {
  static constexpr bool kStateInRegisters = true;

  SIGMILL_DEVICE static uint64_t Xor3(uint64_t a, uint64_t b, uint64_t c) {
    const auto half = [&](int shift) SIGMILL_LAMBDA {
      return uint64_t{kernels::Xor3(static_cast<uint32_t>(a >> shift),
                                    static_cast<uint32_t>(b >> shift),
                                    static_cast<uint32_t>(c >> shift))}
             << shift;
    };
    return half(0) | half(32);
  }
};

template <int Rate>
struct Sponge {
  static constexpr int kRateWords = Rate / 8;

  // Adds `Count` words of input, from word `First` of the block.
  template <int First, int Count>
  SIGMILL_DEVICE void Xor(const uint64_t* words) {
    static_assert(First + Count <= kRateWords);
    SIGMILL_UNROLL
    for (int i = 0; i < Count; ++i) state[First + i] ^= words[i];
  }

  // Ends an input that fills `Size` bytes of its last block.
  template <int Size>
  SIGMILL_DEVICE void Pad() {
    state[Size / 8] ^= uint64_t{kShakeSuffix} << (Size % 8 * 8);
    state[kRateWords - 1] ^= kLastPadBit;
  }

  // Absorbs seed | index, where the index takes two bytes.
  template <int SeedWords>
  SIGMILL_DEVICE void AbsorbIndexed(const uint64_t* seed, uint32_t index) {
    Xor<0, SeedWords>(seed);
    state[SeedWords] ^= index;
    Pad<8 * SeedWords + 2>();
  }

  SIGMILL_DEVICE void Permute() { KeccakPermute<ThreadKeccak>(state, kRoundConstants); }

  // The next word of output, for samplers that cannot know how many they need. The block turns
  // through word 0, and is back in place for the permutation after kRateWords calls.
  SIGMILL_DEVICE uint64_t TurnBlock() {
    const uint64_t word = state[0];
    SIGMILL_UNROLL
    for (int i = 1; i < kRateWords; ++i) state[i - 1] = state[i];
    state[kRateWords - 1] = word;
    return word;
  }

  uint64_t state[kKeccakWords] = {};
};

using Sponge128 = Sponge<kShake128Rate>;
using Sponge256 = Sponge<kShake256Rate>;

}  // namespace sigmill::kernels
