// Keccak-f[1600] (FIPS 202 §3), written once for a word, a vector of words and a CUDA thread.
#pragma once

#include <cstdint>

#include "mldsa/compiler.h"

namespace sigmill {

inline constexpr int kKeccakWords = 25;
inline constexpr int kKeccakRounds = 24;
inline constexpr int kShake128Rate = 168;
inline constexpr int kShake256Rate = 136;
inline constexpr uint8_t kShakeSuffix = 0x1F;  // SHAKE's domain bits and the first bit of padding
inline constexpr uint64_t kLastPadBit = uint64_t{1} << 63;

struct KeccakRoundConstants {
  uint64_t value[kKeccakRounds];
};

// FIPS 202, Algorithms 5 and 6.
constexpr KeccakRoundConstants MakeKeccakRoundConstants() {
  KeccakRoundConstants constants{};
  unsigned lfsr = 1;
  for (uint64_t& constant : constants.value) {
    for (int j = 0; j < 7; ++j) {
      constant |= uint64_t{lfsr & 1} << ((1 << j) - 1);
      lfsr = (lfsr << 1) ^ ((lfsr >> 7) * 0x171);
    }
  }
  return constants;
}
inline constexpr KeccakRoundConstants kKeccakRoundConstants = MakeKeccakRoundConstants();

// The rotation of word x + 5y (FIPS 202, Algorithm 2).
SIGMILL_INLINE constexpr int KeccakRho(int word) {
  for (int t = 0, x = 1, y = 0; t < 24; ++t) {
    if (x + 5 * y == word) return (t + 1) * (t + 2) / 2 % 64;
    const int next_y = (2 * x + 3 * y) % 5;
    x = y;
    y = next_y;
  }
  return 0;
}

// The permutation's steps in C++ operators. An instruction set overrides those that it does better.
template <class W>
struct KeccakOps {
  using Word = W;

  // With registers to spare for the whole state, column parities are summed as a round begins.
  // Without, the state streams through memory, and they are summed while each row is at hand.
  static constexpr bool kStateInRegisters = false;

  template <int Bits>
  SIGMILL_INLINE static Word Rotate(Word a) {
    return (a << Bits) | (a >> (64 - Bits));
  }
  SIGMILL_INLINE static Word Xor3(Word a, Word b, Word c) { return (a ^ b) ^ c; }
  SIGMILL_INLINE static Word Chi(Word a, Word b, Word c) { return a ^ (~b & c); }

  // Has the word computed, in a register, at this point.
  SIGMILL_INLINE static void Pin(Word& a) { __asm__ volatile("" : "+r"(a)); }
};

template <class Ops, class Word>
SIGMILL_INLINE void KeccakParity(const Word* a, Word* parity) {
  SIGMILL_UNROLL
  for (int x = 0; x < 5; ++x) {
    parity[x] = Ops::Xor3(Ops::Xor3(a[x], a[x + 5], a[x + 10]), a[x + 15], a[x + 20]);
  }
}

// Holds the compiler to the order in which the round is written: this row goes to memory, and the
// parities are summed now. Left alone, it keeps words for later and spills others.
template <class Ops, class Word>
SIGMILL_INLINE void KeepRowsApart(Word* state, Word* parity) {
  __asm__ volatile("" : : "r"(state) : "memory");
  SIGMILL_UNROLL
  for (int x = 0; x < 5; ++x) Ops::Pin(parity[x]);
}

// One round from `in` to `out`, a row at a time.
template <class Ops, class Word>
SIGMILL_INLINE void KeccakRound(const Word* in, Word* out, Word* parity, uint64_t constant) {
  if constexpr (Ops::kStateInRegisters) KeccakParity<Ops>(in, parity);
  Word left[5];
  Word right[5];
  SIGMILL_UNROLL
  for (int x = 0; x < 5; ++x) {
    left[x] = parity[(x + 4) % 5];
    right[x] = Ops::template Rotate<1>(parity[(x + 1) % 5]);
  }
  Unrolled<5>([&](auto y) SIGMILL_LAMBDA {
    constexpr int kRow = decltype(y)::kValue;
    Word row[5];
    Unrolled<5>([&](auto x) SIGMILL_LAMBDA {  // theta, rho and pi
      constexpr int kColumn = (decltype(x)::kValue + 3 * kRow) % 5;
      constexpr int kSource = kColumn + 5 * decltype(x)::kValue;
      row[x] = Ops::Xor3(left[kColumn], right[kColumn], in[kSource]);
      if constexpr (kSource != 0) row[x] = Ops::template Rotate<KeccakRho(kSource)>(row[x]);
    });
    SIGMILL_UNROLL
    for (int x = 0; x < 5; ++x) {  // chi and iota
      Word word = Ops::Chi(row[x], row[(x + 1) % 5], row[(x + 2) % 5]);
      if (kRow == 0 && x == 0) word ^= constant;
      out[x + 5 * kRow] = word;
      if constexpr (!Ops::kStateInRegisters) parity[x] = kRow == 0 ? word : parity[x] ^ word;
    }
    if constexpr (!Ops::kStateInRegisters) KeepRowsApart<Ops>(out, parity);
  });
}

template <class Ops, class Word>
SIGMILL_INLINE void KeccakPermute(Word* state, const KeccakRoundConstants& constants) {
  Word other[kKeccakWords];
  Word parity[5];
  if constexpr (!Ops::kStateInRegisters) KeccakParity<Ops>(state, parity);
  SIGMILL_NO_UNROLL
  for (int round = 0; round < kKeccakRounds; round += 2) {
    KeccakRound<Ops>(state, other, parity, constants.value[round]);
    KeccakRound<Ops>(other, state, parity, constants.value[round + 1]);
  }
}

}  // namespace sigmill
