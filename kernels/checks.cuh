// The checks on r0 and z (Algorithm 7, line 23), for a warp. Which check fails, and where, is
// public; the values are not.
#pragma once

#include <cstdint>

#include "kernels/device.cuh"

namespace sigmill::kernels {

// Tells whether any of a lane's values is `Bound` or more in magnitude, at an instruction for each.
template <int32_t Bound>
class NormCheck {
 public:
  SIGMILL_DEVICE void Add(int32_t value) {
    largest_ = max(largest_, static_cast<uint32_t>(value + (Bound - 1)));
  }
  SIGMILL_DEVICE bool exceeded() const { return largest_ > 2U * (Bound - 1); }

 private:
  uint32_t largest_ = 0;
};

template <class P>
using R0Check = NormCheck<P::kGamma2 - P::kBeta>;
template <class P>
using ZCheck = NormCheck<P::kGamma1 - P::kBeta>;

// These two take coefficient 32 * step + Lane() of a row of c * s2, or of c * s1. They store that
// coefficient of w0 - c*s2, or of z, and return it or its negative.
template <class P>
SIGMILL_DEVICE int32_t RespondR0(Slot<P>& slot, int row, uint32_t step, int32_t cs2) {
  int32_t& low = (slot.w0[row] + Lane())[kWarp * step];
  const int32_t r0 = low - cs2;
  low = r0;
  return r0;
}

template <class P>
SIGMILL_DEVICE int32_t RespondZ(Slot<P>& slot, const uint32_t* mask, int row, uint32_t step,
                                int32_t cs1) {
  const int32_t stored = LaneField<P::kZBits>(mask + row * (P::kZBytes / 4), step) - cs1;
  (slot.z[row] + Lane())[kWarp * step] = static_cast<uint32_t>(stored);
  return stored - P::kGamma1;
}

}  // namespace sigmill::kernels
