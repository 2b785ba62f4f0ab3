// FIPS 204 §7.4, free of branches and divisions.
#pragma once

#include <bit>
#include <cstdint>

#include "mldsa/compiler.h"
#include "mldsa/field.h"
#include "mldsa/params.h"

namespace sigmill {

struct Split {
  int32_t high;
  int32_t low;
};

// Algorithm 35, for r in [0, q).
SIGMILL_INLINE constexpr Split Power2Round(int32_t r) {
  const int32_t high = (r + (1 << (kD - 1)) - 1) >> kD;
  return {high, r - (high << kD)};
}

// Algorithm 36, given u = r + gamma2 mod q, in [0, q). That shift moves the special case, where r
// rounds up to q - 1, to the bottom of the range. The high bits are then (u - 1) / (2 * gamma2), or
// 0 for u = 0, and a reciprocal that is rounded down gives just that.
template <class P>
SIGMILL_INLINE constexpr Split DecomposeShifted(int32_t u) {
  constexpr int kShift = 31 + std::bit_width(uint32_t{2 * P::kGamma2});
  constexpr auto kReciprocal = static_cast<uint32_t>((uint64_t{1} << kShift) / (2 * P::kGamma2));
  const auto high =
      static_cast<int32_t>(uint64_t{static_cast<uint32_t>(u)} * kReciprocal >> kShift);
  return {high, u - P::kGamma2 - high * 2 * P::kGamma2};
}

// Algorithm 36, for r in [0, q).
template <class P>
SIGMILL_INLINE constexpr Split Decompose(int32_t r) {
  return DecomposeShifted<P>(Lift(r + P::kGamma2 - kQ));
}

// Algorithm 39: whether adding z moves the high bits of r. Both are in [0, q).
template <class P>
constexpr int32_t MakeHint(int32_t z, int32_t r) {
  return SignMask(-(Decompose<P>(r).high ^ Decompose<P>(Lift(r + z - kQ)).high)) & 1;
}

// The hint of Algorithm 7, line 26, from w1 and low = w0 - c*s2 + c*t0, which are public by then.
// It is set if `low` has left the range of w1's low bits. Only w1 = 0 has -gamma2 in that range.
template <class P>
SIGMILL_INLINE constexpr bool HintFromLowBits_vartime(int32_t low, int32_t w1) {
  return low > P::kGamma2 || low < -P::kGamma2 || (low == -P::kGamma2 && w1 != 0);
}

// Algorithm 40, lines 3 and 4: the high bits' neighbour on the side that the low bits lean to.
template <class P>
SIGMILL_INLINE constexpr int32_t HintedHighBits(Split r) {
  const int32_t moved = r.high - 1 - 2 * SignMask(-r.low);
  return moved + (SignMask(moved) & P::kW1Values) -
         (SignMask(P::kW1Values - 1 - moved) & P::kW1Values);
}

// Algorithm 40, for r in [0, q).
template <class P>
constexpr int32_t UseHint_vartime(bool hint, int32_t r) {
  const Split split = Decompose<P>(r);
  return hint ? HintedHighBits<P>(split) : split.high;
}

}  // namespace sigmill
