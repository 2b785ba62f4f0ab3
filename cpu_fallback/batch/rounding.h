// Decompose and the norm checks, a vector at a time.
#pragma once

#include <bit>
#include <cstdint>

#include "cpu_fallback/batch/lanes.h"
#include "mldsa/rounding.h"

namespace sigmill::batch {

// Division by 2 * gamma2 = kOdd * 2^kZeros, as a shift, a product of two 15-bit numbers and a
// second shift.
template <class P>
struct HighBitsDivisor {
  static constexpr int kZeros = std::countr_zero(uint32_t{2 * P::kGamma2});
  static constexpr int32_t kOdd = 2 * P::kGamma2 >> kZeros;
  static constexpr int kShift = 14 + std::bit_width(uint32_t{kOdd});
  static constexpr int32_t kReciprocal = (1 << kShift) / kOdd + 1;
  static_assert(kReciprocal < (1 << 15) && ((kQ + P::kGamma2) >> kZeros) < (1 << 15));
};

// Algorithm 36, for r in [0, q).
template <class Isa, class P>
SIGMILL_INLINE void Decompose(Vec<Isa> r, Vec<Isa>& high, Vec<Isa>& low) {
  using D = HighBitsDivisor<P>;
  const Vec<Isa> quotient =
      Isa::MulSmall((r + (P::kGamma2 - 1)) >> D::kZeros, D::kReciprocal) >> D::kShift;
  const Vec<Isa> wraps = quotient == P::kW1Values;
  high = quotient & ~wraps;
  low = r - (Isa::MulSmall(quotient, D::kOdd) << D::kZeros) + wraps;
}

// From [0, q) to mod± q.
template <class Isa>
SIGMILL_INLINE Vec<Isa> CenteredLanes(Vec<Isa> a) {
  return a - ((a > (kQ - 1) / 2) & kQ);
}

// Tells whether any value is `Bound` or more away from `Middle`, and nothing else about them.
template <class Isa, int32_t Bound, int32_t Middle = 0>
class NormCheck {
 public:
  SIGMILL_INLINE void Add(Vec<Isa> v) {
    largest_ = Max(largest_, reinterpret_cast<typename Isa::UVec>(v + (Bound - 1 - Middle)));
  }
  [[nodiscard]] SIGMILL_INLINE bool exceeded() const {
    return Isa::SignBits(largest_ > 2U * (Bound - 1)) != 0;
  }

 private:
  typename Isa::UVec largest_{};
};

}  // namespace sigmill::batch
