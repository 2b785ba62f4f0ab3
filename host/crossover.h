// Finds the batch size from which a GPU answers sooner than the CPU.
#pragma once

#include <cstddef>

#include "mldsa/backend.h"

namespace sigmill {

// Times ML-DSA-65 on both, at doubling sizes. If the GPU never wins, this is `largest`: it then
// helps only when that much work is waiting.
Result<size_t> MeasureCrossover(Worker& gpu, CpuBackend& cpu, int cpu_threads, size_t largest);

}  // namespace sigmill
