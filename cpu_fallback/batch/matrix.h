// A matrix of polynomials in NTT order, and its product with a vector.
#pragma once

#include <cstdint>

#include "cpu_fallback/batch/lanes.h"
#include "cpu_fallback/batch/ntt.h"
#include "mldsa/field.h"

namespace sigmill::batch {

// a * factor mod q, in (-q, q), for |a| < 2^31 - 2^9.
template <class Isa, int32_t Factor>
SIGMILL_INLINE Vec<Isa> Scale(Vec<Isa> a) {
  constexpr int32_t kMontgomeryFactor = Centered(MulMod(Factor, kMontgomeryOne));
  return Isa::Reduce(Isa::MulAdd(typename Isa::Wide{}, a, Vec<Isa>{} + kMontgomeryFactor));
}

template <class Isa, int Rows, int Columns>
class Matrix {
 public:
  // Entries are below q in magnitude, and the vector is an output of Ntt::Forward.
  static constexpr int64_t kMaxSum = Columns * Ntt<Isa>::kMaxForwardOutput * kQ;
  static_assert((kMaxSum >> 32) + kQ / 2 + 1 <= Ntt<Isa>::kMaxInverseInput);

  SIGMILL_INLINE Vec<Isa>& at(int row, int column, int i) { return entries_[i][row][column]; }

  // out = this * in / 2^32.
  [[gnu::noinline]] void Multiply(const Poly<Isa>* in, Poly<Isa>* __restrict out) const {
    for (int i = 0; i < Isa::kVectors; ++i) {
      Vec<Isa> operands[Columns];
      SIGMILL_UNROLL
      for (int column = 0; column < Columns; ++column) operands[column] = in[column][i];
      SIGMILL_NO_UNROLL
      for (int row = 0; row < Rows; ++row) {
        typename Isa::Wide sum{};
        SIGMILL_UNROLL
        for (int column = 0; column < Columns; ++column) {
          sum = Isa::MulAdd(sum, entries_[i][row][column], operands[column]);
        }
        out[row][i] = Isa::Reduce(sum);
      }
    }
  }

 private:
  Vec<Isa> entries_[Isa::kVectors][Rows][Columns];  // in the sequence that Multiply reads
};

}  // namespace sigmill::batch
