// One launch signs a whole chunk. Each block goes through the stages of an attempt round after
// round, and waits for no other. So the blocks on an SM drift apart, and one's Keccak has the logic
// pipe while another's NTT has the multiplier.
#pragma once

#include "kernels/compute_w.cuh"
#include "kernels/expand_mask.cuh"
#include "kernels/plan.cuh"
#include "kernels/reject.cuh"
#include "kernels/retire.cuh"
#include "kernels/sample_in_ball.cuh"

namespace sigmill::kernels {

struct SignMemory {
  Plan plan;  // only the first warp's is used
  union {
    MaskStage masks;
    Exchange exchange;
    BallStorage balls[kWarp];
    RejectMemory reject;
  };
};

// The warps that an SM must hold, which bounds the registers. Except on sm_90, ML-DSA-87 would
// spill some at 168.
#if __CUDA_ARCH__ == 900
template <class P>
inline constexpr uint32_t kWarpsThatFit = kResidentWarps;
#else
template <class P>
inline constexpr uint32_t kWarpsThatFit = P::kL > 5 ? kMaxWarps : kResidentWarps;
#endif

template <class P>
__global__ void __launch_bounds__(kWarpsThatFit<P>* kWarp, 1) Sign(Chunk chunk) {
  const uint32_t warp = __shfl_sync(kFullWarp, threadIdx.x / kWarp, 0);
  auto* const memories = reinterpret_cast<SignMemory*>(dynamic_shared_memory);
  SignMemory& own = memories[warp];
  Plan& plan = memories[0].plan;
  Workspace<P>& workspace = static_cast<Workspace<P>*>(chunk.workspaces)[blockIdx.x];

  // The warps share a stage's tasks, and then wait for each other.
  const auto stage = [&](uint32_t tasks, auto task) SIGMILL_LAMBDA {
    SIGMILL_NO_UNROLL
    for (uint32_t i = warp; i < tasks; i += blockDim.x / kWarp) task(i);
    __syncthreads();
  };
  const auto key = [&](uint32_t slot) SIGMILL_LAMBDA {
    return &AsKey<P>(chunk.inputs[plan.attempts[slot].message].signing_key);
  };
  const auto mask = [&](uint32_t slot) SIGMILL_LAMBDA {
    return reinterpret_cast<const uint32_t*>(workspace.masks[slot]);
  };

  if (warp == 0) plan.Start(chunk);
  __syncthreads();
  while (__any_sync(kFullWarp, plan.slots[0] != 0)) {
    stage(CeilDiv<uint32_t>(chunk.round_attempts * P::kL, kWarp), [&](uint32_t i) SIGMILL_LAMBDA {
      ExpandMask(chunk, plan, i * kWarp, workspace, own.masks);
    });
    stage(chunk.round_attempts, [&](uint32_t slot) SIGMILL_LAMBDA {
      ComputeW(*key(slot), mask(slot), workspace.slots[slot], own.exchange);
    });
    if (const uint32_t slot = LaneHere(); warp == 0 && slot < chunk.round_attempts) {
      SampleInBall(chunk.seeds[plan.attempts[slot].message], workspace.slots[slot].transcript,
                   own.balls[slot]);
    }
    __syncthreads();
    stage(chunk.round_attempts, [&](uint32_t slot) SIGMILL_LAMBDA {
      const bool rejected = Reject(*key(slot), mask(slot), workspace.slots[slot], own.reject);
      if (Lane() == 0) plan.rejected[slot] = rejected ? 1 : 0;
    });
    const uint32_t accepted = plan.Accepted();
    stage(chunk.block_messages, [&](uint32_t i) SIGMILL_LAMBDA {
      const uint32_t winners = plan.slots[i] & accepted;
      if (winners == 0) return;
      Retire(workspace.slots[__ffs(static_cast<int>(winners)) - 1],
             SignatureAt<P>(chunk, plan.attempts[i].message));
    });
    if (warp == 0) plan.Advance(chunk);
    __syncthreads();
  }
  static_assert(sizeof own == sizeof own.plan + sizeof own.masks);
  WipeShared(own.masks);
}

template <class P>
Kernel<Chunk> SignKernel() {
  return {"Sign", Sign<P>, kWarp, kWarp, sizeof(SignMemory)};
}

}  // namespace sigmill::kernels
