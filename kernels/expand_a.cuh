// ExpandA (Algorithm 32), once for a key: a thread for each polynomial.
#pragma once

#include "kernels/shake/samplers.cuh"

namespace sigmill::kernels {

template <class P>
__global__ void __launch_bounds__(kWarp, 1) ExpandA(KeyJob job) {
  const uint32_t row = ThreadIndex() / P::kL;
  const uint32_t column = ThreadIndex() % P::kL;
  if (row >= P::kK) return;

  Sponge128 sponge;
  sponge.AbsorbIndexed<kSeedWords>(reinterpret_cast<const uint64_t*>(job.encoded),
                                   row << 8 | column);
  NttPoly& poly = static_cast<DeviceKey<P>*>(job.key)->a_hat[row][column];
  RejNttPoly_vartime(sponge,
                     [&](int j, int32_t a) SIGMILL_LAMBDA { poly[j] = MulMod(-a, kProductScale); });
}

template <class P>
Kernel<KeyJob> ExpandAKernel() {
  return {"ExpandA", ExpandA<P>, P::kK * P::kL, kWarp, 0};
}

}  // namespace sigmill::kernels
