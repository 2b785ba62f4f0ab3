// SampleInBall (Algorithm 29), and c as a list of signed positions for the sparse products. The
// challenge is public, so this may branch and index on it.
#pragma once

#include <cstdint>

#include "mldsa/compiler.h"
#include "mldsa/params.h"

namespace sigmill {

// A sparse product reads a table of three runs of 256 entries: -s, s, -s. Since X^256 = -1,
// coefficient i of X^position * s is at entry 256 - position + i, and its negative one run later.
inline constexpr int kSparseTableEntries = 3 * kN;

SIGMILL_INLINE constexpr int SparseOffset(int position, bool negative) {
  return (negative ? 2 * kN : kN) - position;
}
SIGMILL_INLINE constexpr int SparsePosition(int offset) { return -offset & (kN - 1); }
SIGMILL_INLINE constexpr bool SparseIsNegative(int offset) { return offset > kN; }

// Takes the XOF's output a word at a time, for as long as it needs. For each term it calls
// storage.Place(i, j, term, negative), which is to set c[i] = c[j], and then c[j] to 1 or -1.
template <class P>
class BallSampler {
 public:
  // `signs` is the first word of the stream.
  SIGMILL_INLINE explicit BallSampler(uint64_t signs = 0) : signs_(signs) {}

  SIGMILL_INLINE bool done() const { return term_ == P::kTau; }

  template <class Storage>
  SIGMILL_INLINE void Feed_vartime(uint64_t word, Storage& storage) {
    SIGMILL_UNROLL
    for (int left = 8; left > 0; --left, word >>= 8) {
      if (done()) return;
      const int i = kN - P::kTau + term_;
      const int j = static_cast<int>(word & 0xFF);
      if (j > i) continue;
      storage.Place(i, j, term_++, (signs_ & 1) != 0);
      signs_ >>= 1;
    }
  }

 private:
  uint64_t signs_;
  int term_ = 0;
};

}  // namespace sigmill
