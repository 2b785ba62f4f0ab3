// Checks of a vector back end's building blocks, at the bounds that their comments state.
#pragma once

#include <cstddef>
#include <string_view>

#include "tests/known_answers/suite.h"

// Each is arithmetic.cc, compiled for that instruction set.
namespace sigmill::portable {
size_t CheckArithmetic();
}
namespace sigmill::avx2 {
size_t CheckArithmetic();
}
namespace sigmill::avx512 {
size_t CheckArithmetic();
bool TailoredWithIfmaIsCorrect();  // ifma.cc
}  // namespace sigmill::avx512
namespace sigmill::neon {
size_t CheckArithmetic();
}

namespace sigmill::known_answers {

constexpr int32_t Mod(int64_t a) { return static_cast<int32_t>((a % kQ + kQ) % kQ); }

inline size_t CheckArithmetic(std::string_view backend) {
#if defined(__x86_64__)
  if (backend == "avx2") return avx2::CheckArithmetic();
  if (backend == "avx512") return avx512::CheckArithmetic();
#elif defined(__aarch64__)
  if (backend == "neon") return neon::CheckArithmetic();
#endif
  Require(backend == "portable", "this back end has no vector arithmetic");
  return portable::CheckArithmetic();
}

}  // namespace sigmill::known_answers
