// The check on c * t0, and the hints (Algorithm 7, lines 25 to 28), for a warp. About one attempt
// in five gets here.
#pragma once

#include <cstdint>

#include "kernels/checks.cuh"
#include "kernels/dpstpm/dpstpm.cuh"
#include "mldsa/rounding.h"

namespace sigmill::kernels {

// A byte for each quad of each row. Bit m is the hint of its m-th coefficient, unless bit 4 + m
// says that this is at -gamma2, where the hint depends on w1. The padding avoids bank conflicts.
struct alignas(8) HintFlags {
  uint8_t rows[8][kN / 4 + 8];
};

template <class P>
SIGMILL_DEVICE Quads LoadW0(const Slot<P>& slot, uint32_t step) {
  Quads w0;
  Quads::ForEach<P::kK>(step, [&](uint32_t quad, uint32_t row, uint32_t j) SIGMILL_LAMBDA {
    int32_t four[4];
    Load4(&slot.w0[row][j], four);
    SIGMILL_UNROLL
    for (int m = 0; m < 4; ++m) w0.values[m][quad] = four[m];
  });
  return w0;
}

// Returns whether c * t0 is in bounds. Until then the flags are secret, so nothing here branches on
// them. w0 - c*s2 + c*t0 is w0 + c * (t0 - s2), so r0 need not have been kept.
template <class P>
SIGMILL_DEVICE bool FindHints(const DeviceKey<P>& key, const Toeplitz& c, const Slot<P>& slot,
                              HintFlags& flags) {
  const Columns t[2] = {Columns(key.t_high), Columns(key.t_low)};
  NormCheck<P::kGamma2> ct0;
  SIGMILL_NO_UNROLL
  for (uint32_t step = 0; step < kSteps; ++step) {
    Quads sums[2] = {{}, LoadW0(slot, step)};
    c.AddProducts<2>(step, t, sums);
    Quads::ForEach<8>(step, [&](uint32_t quad, uint32_t row, uint32_t j) SIGMILL_LAMBDA {
      uint32_t byte = 0;
      SIGMILL_UNROLL
      for (int m = 0; m < 4; ++m) {
        const int32_t low = 256 * sums[0].values[m][quad] + sums[1].values[m][quad];
        // |c * t0| is at most tau * 2^12, which reaches gamma2 in ML-DSA-44 alone.
        if constexpr (P::kTau << (kD - 1) >= P::kGamma2) ct0.Add(low);
        const auto shifted = static_cast<uint32_t>(low + P::kGamma2);
        byte |= uint32_t{shifted > 2U * P::kGamma2} << m | uint32_t{shifted == 0} << (4 + m);
      }
      flags.rows[row][j / 4] = static_cast<uint8_t>(byte);
    });
  }
  __syncwarp();
  const bool has_ct0 = Quads::Column(0) >= P::kK;
  return !__any_sync(kFullWarp, has_ct0 && ct0.exceeded());
}

// The hints of coefficients 32 * word and on.
template <class P>
SIGMILL_DEVICE uint32_t ReadHints_vartime(const HintFlags& flags, const Slot<P>& slot, uint32_t row,
                                          uint32_t word) {
  if (row >= P::kK) return 0;
  constexpr uint64_t kLowNibbles = 0x0F0F0F0F0F0F0F0F;
  const uint64_t bytes = reinterpret_cast<const uint64_t*>(flags.rows[row])[word];
  uint32_t hints = PackNibbles(bytes & kLowNibbles);
  SIGMILL_NO_UNROLL
  for (uint32_t left = PackNibbles(bytes >> 4 & kLowNibbles); left != 0; left &= left - 1) {
    const uint32_t bit = __ffs(static_cast<int>(left)) - 1;
    const int32_t w1 = FieldAt<P::kW1Bits>(
        reinterpret_cast<const uint32_t*>(slot.transcript.w1[row]), 32 * word + bit);
    if (HintFromLowBits_vartime<P>(-P::kGamma2, w1)) hints |= 1U << bit;
  }
  return hints;
}

// Algorithm 20. Lane n brings the hints of coefficients 32(n % 8) and on, for row n / 8 in bits[0]
// and for row n / 8 + 4 in bits[1]. Returns whether there are at most omega.
template <class P>
SIGMILL_DEVICE bool PackHints_vartime(const uint32_t* bits, uint8_t* hints) {
  const uint32_t lane = LaneHere();
  if (lane < CeilDiv(P::kHintBytes, 4)) reinterpret_cast<uint32_t*>(hints)[lane] = 0;
  __syncwarp();

  // One running sum serves both words, in its two halves.
  const uint32_t own = __popc(bits[0]) | __popc(bits[1]) << 16;
  uint32_t ends = own;
  SIGMILL_UNROLL
  for (uint32_t back = 1; back < kWarp; back *= 2) {
    const uint32_t earlier = __shfl_sync(kFullWarp, ends, lane - back);
    if (lane >= back) ends += earlier;
  }
  const uint32_t totals = __shfl_sync(kFullWarp, ends, kWarp - 1);
  if ((totals & 0xFFFF) + (totals >> 16) > P::kOmega) return false;
  ends += totals << 16;

  Unrolled<CeilDiv(P::kK, 4)>([&](auto word) SIGMILL_LAMBDA {
    constexpr int kWord = decltype(word)::kValue;
    uint32_t place = (ends - own) >> (16 * kWord) & 0xFFFF;
    SIGMILL_NO_UNROLL
    for (uint32_t left = bits[kWord]; left != 0; left &= left - 1) {
      hints[place++] = static_cast<uint8_t>(kWarp * lane + __ffs(static_cast<int>(left)) - 1);
    }
    const uint32_t row = lane / 8 + 4 * kWord;
    if (lane % 8 == 7 && row < P::kK) {
      hints[P::kOmega + row] = static_cast<uint8_t>(place);
    }
  });
  return true;
}

// Returns whether the attempt is accepted, and then the slot has its hints.
template <class P>
SIGMILL_DEVICE bool MakeHints(const DeviceKey<P>& key, const Toeplitz& c, Slot<P>& slot,
                              HintFlags& flags) {
  if (!FindHints(key, c, slot, flags)) return false;
  const uint32_t lane = LaneHere();
  const uint32_t bits[2] = {ReadHints_vartime(flags, slot, lane / 8, lane % 8),
                            ReadHints_vartime(flags, slot, lane / 8 + 4, lane % 8)};
  return PackHints_vartime<P>(bits, slot.hints);
}

}  // namespace sigmill::kernels
