// The tailored reduction with IFMA is a rival in bench/. This shows that what is estimated there
// computes the right thing.
#include "bench/cpu/rival_multipliers.h"
#include "cpu_fallback/avx512/isa.h"
#include "tests/known_answers/arithmetic.h"

bool sigmill::avx512::TailoredWithIfmaIsCorrect() {
  return bench::MultipliesCorrectly<Isa, bench::Tailored<Isa>>();
}
