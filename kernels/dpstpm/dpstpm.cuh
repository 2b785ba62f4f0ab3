// Depth-prior sparse ternary polynomial multiplication (Shen, Yang, Li and Zhao, cuML-DSA).
//
// A table word holds one coefficient of four secret rows, a byte each. A lane sums tau words to get
// one whole coefficient of c * s for all four rows, so 32 coefficients can be checked, and the
// attempt dropped, before the next are computed. The signs of c are folded into the addresses (see
// SparseOffset), so the sum has no branch. Lanes read neighbouring words, and so different banks.
#pragma once

#include <cstdint>

#include "kernels/device.cuh"
#include "mldsa/ball.h"

namespace sigmill::kernels {

struct alignas(16) SparseTable {
  uint32_t entries[kSparseTableEntries];
};

template <class P>
class Dpstpm {
 public:
  static_assert(2 * P::kEta * kSparseRunLength<P> <= 255);

  struct Sums {
    // The lane's coefficient of c * s, for row `Row` of the group.
    template <int Row>
    SIGMILL_DEVICE int32_t Product() const {
      int32_t sum = -P::kBeta;
      SIGMILL_UNROLL
      for (const uint32_t run : runs)
        sum += static_cast<int32_t>(__byte_perm(run, 0, 0x4440 + Row));
      return sum;
    }
    uint32_t runs[kSparseRuns<P>];
  };

  SIGMILL_DEVICE Dpstpm(SparseTable& table, const uint16_t* offsets) : table_(table) {
    SIGMILL_UNROLL
    for (int term = 0; term < P::kTau; term += 8) {
      uint32_t pairs[4];
      Load4(reinterpret_cast<const uint32_t*>(offsets + term), pairs);
      SIGMILL_UNROLL
      for (int i = 0; i < 8; ++i) {
        const uint32_t offset = (pairs[i / 2] >> (i % 2 * 16)) & 0xFFFF;
        if (term + i < P::kTau) rows_[term + i] = &table.entries[Lane()] + offset;
      }
    }
  }

  // Fills the table from a group of the key's secrets, which are bytes of eta - s.
  SIGMILL_DEVICE void Select(const uint32_t* secrets) {
    __syncwarp();
    SIGMILL_UNROLL
    for (uint32_t first = 0; first < kN; first += 4 * kWarp) {
      const uint32_t j = first + 4 * Lane();
      uint32_t words[4];
      Load4ReadOnly(secrets + j, words);
      Store4(&table_.entries[j], words);
      Store4(&table_.entries[2 * kN + j], words);
      SIGMILL_UNROLL
      for (uint32_t& word : words) word = 2 * P::kEta * 0x01010101U - word;
      Store4(&table_.entries[kN + j], words);
    }
    __syncwarp();
  }

  // For coefficient 32 * step + Lane(). With a constant `step`, no address needs computing.
  SIGMILL_DEVICE Sums Accumulate(uint32_t step) const {
    Sums sums{};
    SIGMILL_UNROLL
    for (int term = 0; term < P::kTau; ++term) {
      sums.runs[term / kSparseRunLength<P>] += rows_[term][kWarp * step];
    }
    return sums;
  }

 private:
  SparseTable& table_;
  const uint32_t* rows_[P::kTau];  // in registers
};

}  // namespace sigmill::kernels
