// Multiplication by the NTT's twiddle factors. ntt.h says what a Multiplier promises.
#pragma once

#include <cstdint>

#include "cpu_fallback/batch/lanes.h"
#include "mldsa/field.h"

namespace sigmill::batch {

// Barrett multiplication. The Isa gives MulHigh(a, b): a * b / 2^Shift, less than 1 off.
template <class Isa, int Shift = 32>
struct BarrettMultiplier {
  using Vec = batch::Vec<Isa>;
  struct Factor {
    Vec value;
    Vec quotient;
  };

  // The estimate is off by at most 3/4 from rounding the quotient, and by under 1 from MulHigh.
  static_assert(Shift == 31 || Shift == 32);
  static constexpr int32_t kBound = kQ + 3 * (kQ / 4 + 1);

  static Factor Prepare(Vec factors) {
    Factor prepared{};
    for (int i = 0; i < Isa::kWidth; ++i) {
      const BarrettFactor factor = MakeBarrettFactor(factors[i]);
      prepared.value[i] = factor.value;
      prepared.quotient[i] = factor.quotient >> (32 - Shift);
    }
    return prepared;
  }

  SIGMILL_INLINE static Vec Mul(Vec a, const Factor& factor) {
    using UVec = typename Isa::UVec;
    const auto estimate = reinterpret_cast<UVec>(Isa::MulHigh(a, factor.quotient));
    return reinterpret_cast<Vec>(reinterpret_cast<UVec>(a) * reinterpret_cast<UVec>(factor.value) -
                                 estimate * kQ);
  }
};

// Multiplication in three 16-bit dot products, for x86, where a 32-bit high product takes two
// multiplications and three shuffles. The Isa gives DotHalves(a, b), which is pmaddwd.
//
// Flipping bit 15 of a makes its halves the signed digits of a - 2^15 = a0 + 2^16 * a1. With
// f0 = f and f1 = 2^16 * f (mod q), that number times f is a0 * f0 + a1 * f1. Each f_i is written
// as 1023 * coarse_i + fine_i, both small, so the product is
//
//   1023 * (a0 * coarse0 + a1 * coarse1) + (a0 * fine0 + a1 * fine1).
//
// The first sum is split into halves in the same way, and reduced by a third dot product, since
// 1023 * 2^16 = -8 (mod q). The two flips leave the result off by 2^15 * (f + 1023).
template <class Isa>
struct HalfwordMultiplier {
  using Vec = batch::Vec<Isa>;
  struct Factor {
    Vec coarse;
    Vec fine;
  };

  static constexpr int32_t kStep = 1023;
  static constexpr int32_t kStepTimes2To16 = -8;
  static_assert((int64_t{kStep} << 16) % kQ == kQ + kStepTimes2To16);

  static constexpr int32_t kMaxCoarse = kQ / 2 / kStep + 1;
  static constexpr int32_t kBound =
      (kStep << 15) - kStepTimes2To16 * (kMaxCoarse + 1) + (kStep / 2 << 16);  // just over 8q

  static Factor Prepare(Vec factors) {
    Factor prepared{};
    for (int i = 0; i < Isa::kWidth; ++i) {
      const int32_t f[2] = {Centered(factors[i]), Centered(MulMod(factors[i], 1 << 16))};
      const int32_t coarse[2] = {NearestStep(f[0]), NearestStep(f[1])};
      prepared.coarse[i] = Halves(coarse[0], coarse[1]);
      prepared.fine[i] = Halves(f[0] - kStep * coarse[0], f[1] - kStep * coarse[1]);
    }
    return prepared;
  }

  SIGMILL_INLINE static Vec Mul(Vec a, const Factor& factor) {
    const Vec digits = a ^ (1 << 15);
    const Vec coarse = Isa::DotHalves(digits, factor.coarse) ^ (1 << 15);
    return Isa::DotHalves(coarse, Vec{} + Halves(kStep, kStepTimes2To16)) +
           Isa::DotHalves(digits, factor.fine);
  }

 private:
  static constexpr int32_t NearestStep(int32_t f) {
    return (f + (f < 0 ? -kStep : kStep) / 2) / kStep;
  }
  static constexpr int32_t Halves(int32_t low, int32_t high) { return high << 16 | (low & 0xFFFF); }
};

}  // namespace sigmill::batch
