// Compiled once for each instruction set.
#include SIGMILL_ISA_HEADER
#include "cpu_fallback/batch/backend.h"
#include "cpu_fallback/entry_points.h"

std::unique_ptr<sigmill::CpuBackend> sigmill::SIGMILL_ISA::NewBackend() {
  return std::make_unique<batch::BatchBackend<Isa>>();
}
