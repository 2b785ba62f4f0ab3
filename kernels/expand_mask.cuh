// ExpandMask (Algorithm 34): a thread for each polynomial of y, which stays packed.
#pragma once

#include "kernels/plan.cuh"
#include "kernels/shake/sponge.cuh"

namespace sigmill::kernels {

// A block of each lane's output, on its way to coalesced stores.
struct alignas(16) MaskStage {
  uint64_t words[kWarp * Sponge256::kRateWords];
};

// Writes the first `Count` words of each lane's state to out + lane * Stride, for `lanes` lanes.
template <int Count, int Stride>
SIGMILL_DEVICE void StoreCoalesced(const Sponge256& sponge, MaskStage& stage, uint64_t* out,
                                   uint32_t lanes) {
  constexpr int kRow = Sponge256::kRateWords;  // odd, so the rows start in different banks
  __syncwarp();
  SIGMILL_UNROLL
  for (int i = 0; i < Count; ++i) stage.words[Lane() * kRow + i] = sponge.state[i];
  __syncwarp();
  // Each half of the warp stores one lane's first 16 words. The 17th goes directly.
  const uint32_t word = Lane() % 16;
  const uint32_t half = Lane() / 16;
  SIGMILL_UNROLL
  for (uint32_t lane = 0; lane < kWarp; lane += 2) {
    if (word < Count && lane + half < lanes) {
      (out + half * Stride + word)[lane * Stride] = stage.words[(lane + half) * kRow + word];
    }
  }
  if (Count > 16 && Lane() < lanes) out[Lane() * Stride + 16] = sponge.state[16];
}

// Up to 32 of the round's polynomials, from number `first`.
template <class P>
SIGMILL_DEVICE void ExpandMask(const Chunk& chunk, const Plan& plan, uint32_t first,
                               Workspace<P>& workspace, MaskStage& stage) {
  constexpr int kWords = P::kZBytes / 8;
  constexpr int kRate = Sponge256::kRateWords;
  const uint32_t polys = chunk.round_attempts * P::kL;

  // Lanes past the end repeat the last polynomial, so that the warp stays whole.
  const uint32_t poly = min(first + LaneHere(), polys - 1);
  const Attempt attempt = plan.attempts[poly / P::kL];
  Sponge256 sponge;
  sponge.AbsorbIndexed<kWideSeedWords>(chunk.seeds[attempt.message].rho_2,
                                       attempt.number * P::kL + poly % P::kL);

  uint64_t* out = reinterpret_cast<uint64_t*>(workspace.masks) + first * kWords;
  SIGMILL_NO_UNROLL
  for (int block = 0; block < kWords / kRate; ++block, out += kRate) {
    sponge.Permute();
    StoreCoalesced<kRate, kWords>(sponge, stage, out, polys - first);
  }
  sponge.Permute();
  StoreCoalesced<kWords % kRate, kWords>(sponge, stage, out, polys - first);
}

}  // namespace sigmill::kernels
