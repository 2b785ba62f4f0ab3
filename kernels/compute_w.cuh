// w = A * y and its decomposition (Algorithm 7, lines 12 and 13): a warp for each attempt. NTT(y)
// stays in registers, and all attempts under a key read the one copy of A, through the caches.
#pragma once

#include "kernels/commitment.cuh"
#include "mldsa/rounding.h"

namespace sigmill::kernels {

template <class P>
SIGMILL_DEVICE void ComputeW(const DeviceKey<P>& key, const uint32_t* mask, Slot<P>& slot,
                             Exchange& exchange) {
  Coefficients y_hat[P::kL];
  const ForwardNtt forward(exchange);
  SIGMILL_UNROLL
  for (int row = 0; row < P::kL; ++row) {
    y_hat[row] = UnpackNegated<P>(mask, row);
    forward(y_hat[row]);
  }

  const InverseNtt inverse(exchange);
  SIGMILL_NO_UNROLL
  for (int row = 0; row < P::kK; ++row) {
    Coefficients w = MatrixRow(key, row, y_hat).template Invert<P::kGamma2>(inverse);
    SIGMILL_UNROLL
    for (int i = 0; i < kPerLane; ++i) {
      const Split split = DecomposeShifted<P>(w[i]);
      (slot.w0[row] + Lane())[kWarp * i] = split.low;
      w[i] = split.high;
    }
    EncodeW1<P>(w, exchange, slot.transcript.w1[row]);
  }
}

}  // namespace sigmill::kernels
