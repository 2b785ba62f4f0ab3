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

}  // namespace sigmill::kernels
