// Depth-prior sparse ternary polynomial multiplication (Shen, Yang, Li and Zhao, cuML-DSA).
//
// A table word holds one coefficient of a group of secret rows. A lane sums tau words to get one
// whole coefficient of c * s for all those rows, so 32 coefficients can be checked, and the attempt
// dropped, before the next are computed. The signs of c are folded into the addresses (see
// SparseOffset), so the sum has no branch. Lanes read neighbouring words, and so different banks.
//
// The paper gives each field room for all tau terms. Loads cost more than arithmetic here, so ours
// are half as wide, and twice as many: three terms are added as they are, and that sum is then
// spread over two accumulators, one for the even fields and one for the odd.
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
  static constexpr int kBits = kSecretBits<P>;
  static_assert(2 * P::kBeta < 1 << 2 * kBits);

  struct Sums {
    // The lane's coefficient of c * s, for row `Row` of the group.
    template <int Row>
    SIGMILL_DEVICE int32_t Product() const {
      const uint32_t word = Row % 2 == 0 ? even : odd;
      const uint32_t sum = 2 * kBits == 8 ? __byte_perm(word, 0, 0x4440 + Row / 2)
                                          : word >> (Row / 2 * 2 * kBits) & ((1U << 2 * kBits) - 1);
      return static_cast<int32_t>(sum) - P::kBeta;
    }
    uint32_t even;
    uint32_t odd;
  };

  SIGMILL_DEVICE Dpstpm(SparseTable& table, const uint16_t* offsets) : table_(table) {
    const auto lane_start = static_cast<uint32_t>(
        reinterpret_cast<const char*>(&table.entries[Lane()]) - SharedBytes());
    SIGMILL_UNROLL
    for (int term = 0; term < P::kTau; term += 8) {
      uint32_t pairs[4];
      Load4(reinterpret_cast<const uint32_t*>(offsets + term), pairs);
      SIGMILL_UNROLL
      for (int i = 0; i < 8; ++i) {  // lane_start + 4 * offset, in one instruction
        if (term + i < P::kTau) {
          rows_[term + i] = __dp2a_lo(pairs[i / 2], 4U << (i % 2 * 8), lane_start);
        }
      }
    }
  }

  // Fills the table from a group of the key's secrets.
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
      for (uint32_t& word : words) word = InFields(2 * P::kEta, 1) - word;
      Store4(&table_.entries[kN + j], words);
    }
    __syncwarp();
  }

  // For coefficient 32 * step + Lane(). With a constant `step`, no address needs computing.
  SIGMILL_DEVICE Sums Accumulate(uint32_t step) const {
    constexpr uint32_t kEvenFields = InFields((1U << kBits) - 1, 2);
    const char* const base = SharedBytes() + 4 * kWarp * step;
    uint32_t even = 0;
    uint32_t shifted = 0;  // the odd fields in the places of the even, but with the even among them
    SIGMILL_UNROLL
    for (int first = 0; first < P::kTau; first += 3) {
      uint32_t three = 0;
      SIGMILL_UNROLL
      for (int term = first; term < first + 3; ++term) {
        if (term < P::kTau) three += *reinterpret_cast<const uint32_t*>(base + rows_[term]);
      }
      even += three & kEvenFields;
      shifted += three >> kBits;
    }
    // The shift dropped the lowest field, and left each other even one just below its own place.
    return {even, shifted - (even >> 2 * kBits << kBits)};
  }

 private:
  // The value in each field, or in every second one.
  SIGMILL_DEVICE static constexpr uint32_t InFields(uint32_t value, int every) {
    uint32_t word = 0;
    for (int field = 0; field < kRowsPerGroup<P>; field += every) word |= value << (field * kBits);
    return word;
  }

  SIGMILL_DEVICE static const char* SharedBytes() {
    return reinterpret_cast<const char*>(dynamic_shared_memory);
  }

  SparseTable& table_;
  uint32_t rows_[P::kTau];  // in registers: where each term's row starts, in bytes of shared memory
};

}  // namespace sigmill::kernels
