// Encodes an accepted attempt as a signature (Algorithm 26), for a warp. No other z leaves its
// slot.
#pragma once

#include "kernels/instructions.cuh"

namespace sigmill::kernels {

// The 32 bits from `bit` on, of fields that are packed at 16 bits or more. It draws on up to three.
template <int Bits>
SIGMILL_DEVICE uint32_t PackedWord(const uint32_t* fields, uint32_t bit) {
  const uint32_t first = bit / Bits;
  const uint32_t taken = Bits - bit % Bits;  // from the first
  uint32_t word = fields[first] >> (Bits - taken) | fields[first + 1] << taken;
  if (taken + Bits < 32) word |= fields[first + 2] << (taken + Bits);
  return word;
}

template <uint32_t Count>
SIGMILL_DEVICE void CopyBytes(uint8_t* to, const void* from) {
  const uint32_t lane = LaneHere();
  SIGMILL_UNROLL
  for (uint32_t first = 0; first < Count; first += kWarp) {
    if (first + lane < Count) to[first + lane] = static_cast<const uint8_t*>(from)[first + lane];
  }
}

template <class P>
SIGMILL_DEVICE void Retire(const Slot<P>& slot, uint8_t* signature) {
  const uint32_t lane = LaneHere();
  CopyBytes<P::kCTildeBytes>(signature, slot.transcript.c_tilde);
  CopyBytes<P::kHintBytes>(signature + P::kHintOffset, slot.hints);

  // z goes in aligned words, but for four bytes at its two ends.
  constexpr uint32_t kBytes = P::kL * P::kZBytes;
  const auto* const z = reinterpret_cast<const uint32_t*>(slot.z);
  uint8_t* const out = signature + P::kZOffset;
  const auto lead = static_cast<uint32_t>(0 - reinterpret_cast<uintptr_t>(out)) % 4;
  if (lane < 4) {
    const uint32_t byte = lane < lead ? lane : kBytes - 4 + lane;
    out[byte] = static_cast<uint8_t>(PackedWord<P::kZBits>(z, 8 * byte));
  }
  // kZBits / 2 words hold 16 fields, so each lane keeps its place in that pattern.
  constexpr uint32_t kWords = kWarp / (P::kZBits / 2) * (P::kZBits / 2);
  constexpr uint32_t kFields = kWords * 32 / P::kZBits;
  SIGMILL_UNROLL
  for (uint32_t n = 0; n * kFields < P::kL * kN; ++n) {
    if (lane < min(kWords, kBytes / 4 - 1 - n * kWords)) {
      (reinterpret_cast<uint32_t*>(out + lead) + lane)[n * kWords] =
          PackedWord<P::kZBits>(z + n * kFields, 32 * lane + 8 * lead);
    }
  }
}

}  // namespace sigmill::kernels
