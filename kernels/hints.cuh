// The check on c * t0, and the hints (Algorithm 7, lines 25 to 28), for a warp. About one attempt
// in five gets here. t0 is too wide for the sparse product's fields, so this one uses the NTT.
#pragma once

#include <cstdint>

#include "kernels/checks.cuh"
#include "kernels/ntt/products.cuh"
#include "mldsa/rounding.h"

namespace sigmill::kernels {

template <class P>
SIGMILL_DEVICE int32_t W1At(const Slot<P>& slot, uint32_t row, uint32_t j) {
  const uint32_t bit = j * P::kW1Bits;
  const uint8_t* bytes = slot.w1[row];
  return ((bytes[bit / 8] | bytes[(bit + P::kW1Bits - 1) / 8] << 8) >> (bit % 8)) &
         ((1 << P::kW1Bits) - 1);
}

// Algorithm 20. Lane n brings the hints of coefficients 32(n % 8) and on, for row n / 8 in bits[0]
// and for row n / 8 + 4 in bits[1]. Returns whether there are at most omega.
template <class P>
SIGMILL_DEVICE bool PackHints_vartime(const uint32_t* bits, uint8_t* hints) {
  if (Lane() < CeilDiv(P::kHintBytes, 4)) reinterpret_cast<uint32_t*>(hints)[Lane()] = 0;
  __syncwarp();

  // One running sum serves both words, in its two halves.
  const uint32_t own = __popc(bits[0]) | __popc(bits[1]) << 16;
  uint32_t ends = own;
  SIGMILL_UNROLL
  for (uint32_t back = 1; back < kWarp; back *= 2) {
    const uint32_t earlier = __shfl_sync(kFullWarp, ends, Lane() - back);
    if (Lane() >= back) ends += earlier;
  }
  const uint32_t totals = __shfl_sync(kFullWarp, ends, kWarp - 1);
  if ((totals & 0xFFFF) + (totals >> 16) > P::kOmega) return false;
  ends += totals << 16;

  Unrolled<CeilDiv(P::kK, 4)>([&](auto word) SIGMILL_LAMBDA {
    constexpr int kWord = decltype(word)::kValue;
    uint32_t place = (ends - own) >> (16 * kWord) & 0xFFFF;
    SIGMILL_NO_UNROLL
    for (uint32_t left = bits[kWord]; left != 0; left &= left - 1) {
      CountTrip<13 + kWord>();
      hints[place++] = static_cast<uint8_t>(kWarp * Lane() + __ffs(static_cast<int>(left)) - 1);
    }
    const uint32_t row = Lane() / kPerLane + 4 * kWord;
    if (Lane() % kPerLane == kPerLane - 1 && row < P::kK) {
      hints[P::kOmega + row] = static_cast<uint8_t>(place);
    }
  });
  return true;
}

// The hints of all rows, in the form that PackHints takes. is_hint(row, j, c*t0, w0 - c*s2 + c*t0)
// decides for coefficient j.
template <class P, int Mark, class IsHint>
SIGMILL_DEVICE void FindHints(const DeviceKey<P>& key, const Coefficients& c_hat,
                              const Slot<P>& slot, const InverseNtt& inverse, uint32_t* bits,
                              IsHint is_hint) {
  SIGMILL_NO_UNROLL
  for (uint32_t row = 0; row < P::kK; ++row) {
    CountTrip<Mark>();
    ProductSum product;
    product.Add(key.t_hat[row], c_hat);
    const Coefficients ct0 = product.InvertCentred(inverse);
    uint32_t own = 0;
    SIGMILL_UNROLL
    for (uint32_t i = 0; i < kPerLane; ++i) {
      const int32_t low = (slot.w0[row] + Lane())[kWarp * i] + ct0[i];
      const uint32_t hints =
          __ballot_sync(kFullWarp, is_hint(row, Lane() + kWarp * i, ct0[i], low));
      if (Lane() % kPerLane == i) own = hints;
    }
    if (Lane() / kPerLane == row) bits[0] = own;
    if (Lane() / kPerLane + 4 == row) bits[1] = own;
  }
}

// Returns whether the attempt is accepted, and then the slot has its hints.
template <class P>
SIGMILL_DEVICE bool MakeHints(const DeviceKey<P>& key, const Coefficients& c_hat, Slot<P>& slot,
                              const InverseNtt& inverse) {
  uint32_t bits[2] = {};
  NormCheck<P::kGamma2> norm;
  bool on_edge = false;
  FindHints<P, 11>(key, c_hat, slot, inverse, bits,
                   [&](uint32_t, uint32_t, int32_t ct0, int32_t low) SIGMILL_LAMBDA {
                     // |c * t0| is at most tau * 2^12, which reaches gamma2 in ML-DSA-44 alone.
                     if constexpr (P::kTau << (kD - 1) >= P::kGamma2) norm.Add(ct0);
                     on_edge |= low == -P::kGamma2;
                     return static_cast<uint32_t>(low + P::kGamma2) > 2U * P::kGamma2;
                   });
  if (__any_sync(kFullWarp, norm.exceeded())) return false;

  // The hints are public from here on. Only at -gamma2 does one depend on w1, and that is so rare
  // that they are then all found again.
  if (__any_sync(kFullWarp, on_edge)) {
    CountTrip<12>();
    FindHints<P, 15>(key, c_hat, slot, inverse, bits,
                     [&](uint32_t row, uint32_t j, int32_t, int32_t low) SIGMILL_LAMBDA {
                       return HintFromLowBits_vartime<P>(low, W1At(slot, row, j));
                     });
  }
  return PackHints_vartime<P>(bits, slot.hints);
}

}  // namespace sigmill::kernels
