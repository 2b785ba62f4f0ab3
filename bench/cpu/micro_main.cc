// The building blocks of each vector back end that can run here, beside their rivals.
#include <benchmark/benchmark.h>

#include "bench/cpu/micro.h"
#include "cpu_fallback/cpu_backends.h"

namespace {

void Register(const std::string& isa, std::vector<sigmill::bench::Micro> (*list)()) {
  if (!sigmill::NewCpuBackend(isa).ok()) return;
  for (const sigmill::bench::Micro& micro : list()) {
    benchmark::RegisterBenchmark((micro.name + "/" + isa).c_str(),
                                 [micro](benchmark::State& state) {
                                   for ([[maybe_unused]] auto iteration : state) micro.run();
                                 });
  }
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
#if defined(__x86_64__)
  Register("avx512", sigmill::avx512::MicroBenchmarks);
  Register("avx2", sigmill::avx2::MicroBenchmarks);
#elif defined(__aarch64__)
  Register("neon", sigmill::neon::MicroBenchmarks);
#endif
  Register("portable", sigmill::portable::MicroBenchmarks);
  benchmark::RunSpecifiedBenchmarks();
}
