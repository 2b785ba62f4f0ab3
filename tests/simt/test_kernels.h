// Kernels that exist only for tests.
#pragma once

#include <cstdint>

#include "kernels/layout.h"

namespace sigmill::kernels {

enum class Bug : uint8_t {
  kNone,
  kSharedWriteThenRead,
  kSharedReadThenWrite,
  kWarpBarrierBetweenWarps,
  kShuffleAsBarrier,
  kSameByte,
  kGlobalBetweenBlocks,
  kAtomicAgainstPlain,
  kRaceThroughMemcpy,
  kDivergentBarrier,
  kTwoBarriers,
  kPartialMask,
  kMissingLane,
  kMisalignedVector,
  kPastGlobal,
  kPastShared,
  kOtherPointer,
  kUninitialised,
  kOrderDependent,
  kCostly,
};

struct Planted {
  Bug bug;
  uint32_t* words;  // kPlantedWords of device memory
  const uint32_t* other;
};
inline constexpr uint32_t kPlantedWords = 1024;  // in shared memory too

// For two blocks of two warps.
void (*PlantedBug())(Planted);

// For one thread, with shared memory for a BallStorage.
struct Unlucky {
  const uint64_t* stream;
  int32_t* uniform;
  Challenge* c;
};
void (*UnluckySamplers())(Unlucky);

}  // namespace sigmill::kernels
