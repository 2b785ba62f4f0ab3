// Products in the NTT domain, for a warp.
#pragma once

#include <cstdint>

#include "kernels/ntt/forward.cuh"
#include "kernels/ntt/inverse.cuh"
#include "mldsa/field.h"

namespace sigmill::kernels {

// A sum of products of prepared polynomials, in [0, q), with outputs of the forward transform.
class ProductSum {
 public:
  // Eight terms of q * 11q reduce to less than the 3q/4 that the inverse transform takes.
  static_assert((8LL * kQ * 11 * kQ >> 32) + kQ / 2 + 1 < InverseNtt::kMaxInput);

  SIGMILL_DEVICE void Add(const NttPoly& prepared, const Coefficients& w) {
    Coefficients factors;
    Load4ReadOnly(prepared.halves[0][Lane()], &factors[0]);
    Load4ReadOnly(prepared.halves[1][Lane()], &factors[4]);
    SIGMILL_UNROLL
    for (int i = 0; i < kPerLane; ++i) sums_[i] = MulAddWide(factors[i], w[i], sums_[i]);
  }

  // The sum's coefficients plus `Bias`, in [0, q).
  template <int32_t Bias>
  SIGMILL_DEVICE Coefficients Invert(const InverseNtt& inverse) const {
    Coefficients w;
    SIGMILL_UNROLL
    for (int i = 0; i < kPerLane; ++i) {  // MontgomeryReduce, in two instructions
      const auto m = static_cast<int32_t>(static_cast<uint32_t>(sums_[i]) * kQInverse);
      w[i] = static_cast<int32_t>(MulAddWide(m, -kQ, sums_[i]) >> 32);
    }
    inverse.Run<Bias>(w);
    return w;
  }

 private:
  int64_t sums_[kPerLane] = {};
};

// Stores NTT(w) in the form that ProductSum takes.
SIGMILL_DEVICE void Prepare(const ForwardNtt& forward, Coefficients w, NttPoly& prepared) {
  forward(w);
  SIGMILL_UNROLL
  for (int i = 0; i < kPerLane; ++i) w[i] = MulMod(w[i], kProductScale);
  Store4(prepared.halves[0][Lane()], &w[0]);
  Store4(prepared.halves[1][Lane()], &w[4]);
}

}  // namespace sigmill::kernels
