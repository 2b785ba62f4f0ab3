// The checks that can reject an attempt (Algorithm 7, lines 23 to 28), for a warp. Which check
// fails, and where, is public; the values are not.
#pragma once

#include <cstdint>

#include "kernels/ntt/products.cuh"
#include "mldsa/rounding.h"

namespace sigmill::kernels {

// Whether |value| >= Bound.
template <int32_t Bound>
SIGMILL_DEVICE bool Exceeds(int32_t value) {
  return static_cast<uint32_t>(value + (Bound - 1)) > 2U * (Bound - 1);
}

// These two take coefficient 32 * step + Lane() of a row of c * s2, or of c * s1. They store that
// coefficient of w0 - c*s2, or of z, and return whether it is out of bounds.
template <class P>
SIGMILL_DEVICE bool RespondR0(Slot<P>& slot, int row, uint32_t step, int32_t cs2) {
  int32_t& low = (slot.w0[row] + Lane())[kWarp * step];
  const int32_t r0 = low - cs2;
  low = r0;
  return Exceeds<P::kGamma2 - P::kBeta>(r0);
}

template <class P>
SIGMILL_DEVICE bool RespondZ(Slot<P>& slot, const uint32_t* mask, int row, uint32_t step,
                             int32_t cs1) {
  const int32_t stored = LaneField<P::kZBits>(mask + row * (P::kZBytes / 4), step) - cs1;
  (slot.z[row] + Lane())[kWarp * step] = static_cast<uint32_t>(stored);
  return Exceeds<P::kGamma1 - P::kBeta>(stored - P::kGamma1);
}

template <class P>
SIGMILL_DEVICE int32_t W1At(const Slot<P>& slot, int row, uint32_t j) {
  const uint32_t bit = j * P::kW1Bits;
  const uint8_t* bytes = slot.w1[row];
  return ((bytes[bit / 8] | bytes[(bit + P::kW1Bits - 1) / 8] << 8) >> (bit % 8)) &
         ((1 << P::kW1Bits) - 1);
}

// Checks c * t0, and packs the hints (Algorithm 20). About one attempt in five gets here, and t0 is
// too wide for a table of bytes, so this product uses the NTT.
template <class P>
SIGMILL_DEVICE bool MakeHints(const DeviceKey<P>& key, const Coefficients& c_hat, Slot<P>& slot,
                              const InverseNtt& inverse) {
  // The transform's barriers put this before the other stores to the hints.
  if (Lane() < sizeof slot.hints / 4) reinterpret_cast<uint32_t*>(slot.hints)[Lane()] = 0;
  const uint32_t lower_lanes = (1U << Lane()) - 1;
  uint32_t count = 0;
  bool too_large = false;
  SIGMILL_NO_UNROLL
  for (int row = 0; row < P::kK; ++row) {
    CountTrip<11>();
    ProductSum product;
    product.Add(key.t_hat[row], c_hat);
    Coefficients low = product.InvertCentred(inverse);
    bool on_edge = false;
    SIGMILL_UNROLL
    for (int i = 0; i < kPerLane; ++i) {
      // |c * t0| is at most tau * 2^12, which reaches gamma2 in ML-DSA-44 alone.
      if constexpr (P::kTau << (kD - 1) >= P::kGamma2) too_large |= Exceeds<P::kGamma2>(low[i]);
      low[i] += (slot.w0[row] + Lane())[kWarp * i];
      on_edge |= low[i] == -P::kGamma2;
    }
    // Only at -gamma2 does the hint depend on w1. That is rare, so it is settled apart.
    if (__any_sync(kFullWarp, on_edge)) {
      CountTrip<12>();
      SIGMILL_UNROLL
      for (int i = 0; i < kPerLane; ++i) {
        low[i] = HintFromLowBits_vartime<P>(low[i], W1At(slot, row, Lane() + kWarp * i)) ? kQ : 0;
      }
    }
    SIGMILL_UNROLL
    for (int i = 0; i < kPerLane; ++i) {
      const bool hint = Exceeds<P::kGamma2 + 1>(low[i]);
      const uint32_t hints = __ballot_sync(kFullWarp, hint);
      const uint32_t place = count + __popc(hints & lower_lanes);
      if (hint && place < P::kOmega) slot.hints[place] = static_cast<uint8_t>(Lane() + kWarp * i);
      count += __popc(hints);
    }
    if (Lane() == 0) slot.hints[P::kOmega + row] = static_cast<uint8_t>(count);
  }
  return !__any_sync(kFullWarp, too_large) && count <= P::kOmega;
}

}  // namespace sigmill::kernels
