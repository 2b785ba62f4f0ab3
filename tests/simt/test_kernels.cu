#include "tests/simt/test_kernels.h"

#include "kernels/shake/samplers.cuh"

namespace sigmill::kernels {
namespace {

SIGMILL_DEVICE void PlantRace(const Planted& planted, uint32_t* shared) {
  const uint32_t t = threadIdx.x;
  uint32_t& out = planted.words[ThreadIndex()];
  switch (planted.bug) {
    case Bug::kSharedWriteThenRead:
      shared[t] = t;
      out = shared[t ^ 1];
      break;
    case Bug::kSharedReadThenWrite:
      out = shared[0];
      __syncwarp();
      if (t == 0) shared[0] = 1;  // after its own warp's reads, but not the other's
      break;
    case Bug::kWarpBarrierBetweenWarps:
      shared[t] = t;
      __syncwarp();
      out = shared[t ^ kWarp];
      break;
    case Bug::kShuffleAsBarrier:
      shared[t] = t;
      out = shared[__shfl_sync(kFullWarp, t, t ^ 1)];
      break;
    case Bug::kSameByte:
      reinterpret_cast<uint8_t*>(shared)[t / 2] = 1;
      break;
    case Bug::kGlobalBetweenBlocks:
      planted.words[t] = t;
      break;
    case Bug::kAtomicAgainstPlain:
      atomicAdd(&planted.words[1000], 1);
      if (t == 5) out = planted.words[1000];
      break;
    default:
      std::memcpy(&planted.words[t], shared, 4 * (blockIdx.x + blockDim.x));
  }
}

// Uses barriers, shuffles, votes, atomics and neighbouring bytes as they should be used.
SIGMILL_DEVICE void BehaveWell(const Planted& planted, uint32_t* shared) {
  const uint32_t t = threadIdx.x;
  shared[t] = t;
  __syncthreads();
  const uint32_t across = shared[t ^ kWarp];
  reinterpret_cast<uint8_t*>(shared + 64)[t] = 1;
  __syncwarp();
  const uint32_t swapped = __shfl_sync(kFullWarp, across, t ^ 1);
  const uint32_t odd = __popc(__ballot_sync(kFullWarp, t % 2 != 0));
  planted.words[ThreadIndex()] = swapped + odd + shared[64 + t / 4];
  atomicOr(&planted.words[1000], 1U << (t % kWarp));
}

__global__ void PlantedKernel(Planted planted) {
  auto* const shared = reinterpret_cast<uint32_t*>(dynamic_shared_memory);
  const uint32_t t = threadIdx.x;
  uint32_t& out = planted.words[ThreadIndex()];
  switch (planted.bug) {
    case Bug::kNone:
      BehaveWell(planted, shared);
      break;
    case Bug::kDivergentBarrier:
      if (t < kWarp) __syncthreads();
      break;
    case Bug::kTwoBarriers:
      if (t < kWarp) __syncthreads();
      if (t >= kWarp) __syncthreads();
      break;
    case Bug::kPartialMask:
      out = __shfl_sync(0xFFFF, t, 0);
      break;
    case Bug::kMissingLane:
      if (t != 3) out = __shfl_sync(kFullWarp, t, 0);
      break;
    case Bug::kMisalignedVector: {
      uint32_t four[4];
      Load4(planted.words + 514, four);
      out = four[0];
      break;
    }
    case Bug::kPastGlobal:
      out = planted.words[kPlantedWords - 63 + t];
      break;
    case Bug::kPastShared:
      out = shared[kPlantedWords - 63 + t];
      break;
    case Bug::kOtherPointer:
      out = *planted.other;
      break;
    case Bug::kUninitialised:
      out = shared[t];
      break;
    case Bug::kOrderDependent:
      out = atomicAdd(&planted.words[1000], 1) - planted.words[1001];
      break;
    case Bug::kCostly:
      // Half of the lanes, four to each of four banks.
      if (t % 2 == 0) planted.words[4 * ThreadIndex()] = shared[4 * t];
      break;
    default:
      PlantRace(planted, shared);
  }
}

template <int Rate>
struct GivenStream {
  static constexpr int kRateWords = Rate / 8;
  SIGMILL_DEVICE void Permute() { block = block == nullptr ? start : block + kRateWords; }
  SIGMILL_DEVICE uint64_t TurnBlock() { return block[turns++ % kRateWords]; }
  const uint64_t* start;
  const uint64_t* block = nullptr;
  int turns = 0;
};

__global__ void UnluckyKernel(Unlucky unlucky) {
  GivenStream<kShake128Rate> uniform{unlucky.stream};
  RejNttPoly_vartime(uniform, [&](int j, int32_t a) { unlucky.uniform[j] = a; });
  GivenStream<kShake256Rate> ball{unlucky.stream};
  SampleInBall_vartime<MlDsa87>(ball, ThreadShared<BallStorage>(), *unlucky.c);
}

}  // namespace

void (*PlantedBug())(Planted) { return PlantedKernel; }
void (*UnluckySamplers())(Unlucky) { return UnluckyKernel; }

}  // namespace sigmill::kernels
