#include "cpu_fallback/cpu_backends.h"

#include <string>

#include "cpu_fallback/entry_points.h"
#include "cpu_fallback/reference/reference.h"

namespace sigmill {
namespace {

#ifdef __x86_64__
// These also check that the operating system saves the wider registers.
bool HasAvx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
         __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
}

bool HasAvx512() {
  return HasAvx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#endif

}  // namespace

Result<std::unique_ptr<CpuBackend>> NewCpuBackend(std::string_view name) {
  if (name == "reference") return reference::NewBackend();
  if (name == "portable") return portable::NewBackend();
  if (name == "neon") {
#ifdef __aarch64__
    return neon::NewBackend();
#else
    return Error{"it needs an AArch64 processor"};
#endif
  }
  if (name == "avx2") {
#ifdef __x86_64__
    if (HasAvx2()) return avx2::NewBackend();
#endif
    return Error{"this processor lacks AVX2, BMI1 or BMI2"};
  }
  if (name == "avx512") {
#ifdef __x86_64__
    if (HasAvx512()) return avx512::NewBackend();
#endif
    return Error{"this processor lacks AVX-512 F, BW, DQ or VL"};
  }
  return Error{"there is no CPU back end named '" + std::string(name) + "'"};
}

std::unique_ptr<CpuBackend> NewBestCpuBackend() {
  for (const std::string_view name : kCpuBackendNames) {
    if (auto backend = NewCpuBackend(name); backend.ok()) return *std::move(backend);
  }
  return reference::NewBackend();
}

}  // namespace sigmill
