// Chooses among the CPU back ends at run time.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "mldsa/backend.h"

namespace sigmill {

// Fastest first.
inline constexpr std::array<std::string_view, 5> kCpuBackendNames = {"avx512", "avx2", "neon",
                                                                     "portable", "reference"};

// The back end of that name, or why this processor cannot run it.
Result<std::unique_ptr<CpuBackend>> NewCpuBackend(std::string_view name);

// The fastest that this processor can run.
std::unique_ptr<CpuBackend> NewBestCpuBackend();

}  // namespace sigmill
