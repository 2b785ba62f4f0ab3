// Runs one launch of a kernel, with a fiber for each CUDA thread, and checks all that it does.
#pragma once

#include <cuda_runtime.h>

#include <optional>
#include <random>
#include <span>
#include <string>

#include "tests/simt/memory.h"
#include "tests/simt/simt.h"

namespace simt {

inline constexpr unsigned kMaxBlockThreads = 1024;
inline constexpr size_t kMaxSharedBytes = size_t{48} * 1024;  // without opting in to more

struct Grid {
  KernelCall call;
  unsigned blocks;
  unsigned block_threads;
  size_t shared_bytes;
  int device;
};

struct Probes {
  Counters* counters;  // each may be null
  Trace* trace;
  const BarrierWatcher& on_barrier;
};

// Blocks run one at a time, and their warps and lanes in turns, all in a shuffled order. The first
// violation ends the launch, and is returned. Device memory must be open. Grids take turns.
std::optional<std::string> RunGrid(const Grid& grid, const DeviceMemory& memory,
                                   std::mt19937_64& random, const Probes& probes);

// Checks a load or a store of the thread that is running, for code without the compiler's hooks.
void CheckAccess(const void* pointer, unsigned size, bool is_store);

}  // namespace simt
