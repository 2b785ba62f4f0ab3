// The one symbol that each instruction set's object file exports (see cmake/Sealed.cmake). Call one
// only where the processor has that instruction set: cpu_backends.h checks.
#pragma once

#include <memory>

#include "mldsa/backend.h"

namespace sigmill::avx512 {
std::unique_ptr<CpuBackend> NewBackend();
}
namespace sigmill::avx2 {
std::unique_ptr<CpuBackend> NewBackend();
}
namespace sigmill::neon {
std::unique_ptr<CpuBackend> NewBackend();
}
namespace sigmill::portable {
std::unique_ptr<CpuBackend> NewBackend();
}
