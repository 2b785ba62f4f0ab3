// What the NTT and its inverse share. A warp makes a transform, with eight coefficients in each
// thread's registers.
//
// The eight layers come in three phases, with an exchange through shared memory between them:
//
//   phase    lengths      a lane's coefficient i
//   outer    128, 64, 32  lane + 32i                      (the order outside the NTT domain)
//   middle   16, 8, 4     32(lane / 4) + lane % 4 + 4i
//   inner    2, 1         8 lane + i                      (the order of NttPoly)
#pragma once

#include <cstdint>

#include "kernels/device.cuh"
#include "kernels/instructions.cuh"
#include "mldsa/field.h"

namespace sigmill::kernels {

inline constexpr int kPerLane = kN / kWarp;

struct Coefficients {
  SIGMILL_DEVICE int32_t& operator[](int i) { return values[i]; }
  SIGMILL_DEVICE int32_t operator[](int i) const { return values[i]; }
  int32_t values[kPerLane];
};

template <class Body>
SIGMILL_DEVICE void ForEachCoefficient(Body body) {
  SIGMILL_UNROLL
  for (int i = 0; i < kPerLane; ++i) body(i);
}

// Four words of padding after every 32 keep all three access patterns free of bank conflicts.
struct alignas(16) Exchange {
  SIGMILL_DEVICE int32_t& outer(int i) { return words[Lane() + 36 * i]; }
  SIGMILL_DEVICE int32_t& middle(int i) { return words[Lane() / 4 * 36 + Lane() % 4 + 4 * i]; }
  SIGMILL_DEVICE int32_t& inner(int i) { return words[Lane() / 4 * 4 + 8 * Lane() + i]; }
  // Runs `phase` on what the lanes have stored, and stores the result for them to load.
  template <class Phase>
  SIGMILL_DEVICE void InMiddleOrder(Coefficients& w, Phase phase) {
    __syncwarp();
    ForEachCoefficient([&](int i) SIGMILL_LAMBDA { w[i] = middle(i); });
    phase();
    ForEachCoefficient([&](int i) SIGMILL_LAMBDA { middle(i) = w[i]; });
    __syncwarp();
  }

  int32_t words[kN + kN / 8];
};

// addend + (x * factor mod q), in three instructions. The product is in (-q/4, 5q/4) for any x: the
// estimated quotient is off by under |x| / 2^33 before it is rounded down.
SIGMILL_DEVICE int32_t BarrettMulAdd(int32_t x, BarrettFactor factor, int32_t addend) {
  return MulAdd(__mulhi(x, factor.quotient), -kQ, MulAdd(x, factor.value, addend));
}

// The Cooley-Tukey butterfly, which both directions use: it takes four instructions, where the
// Gentleman-Sande one takes five.
SIGMILL_DEVICE void Butterfly(int32_t& a, int32_t& b, BarrettFactor factor) {
  const int32_t sum = BarrettMulAdd(b, factor, a);
  b = a + a - sum;
  a = sum;
}

// Calls body(Index<i>{}) for the first input of each butterfly whose second is i + Apart.
template <int Apart, class Body>
SIGMILL_DEVICE void Layer(Body body) {
  Unrolled<kPerLane / 2>([&](auto n) SIGMILL_LAMBDA {
    body(Index<decltype(n)::kValue / Apart * 2 * Apart + decltype(n)::kValue % Apart>{});
  });
}

// The factors that differ from lane to lane, two to a coalesced load.
template <int Count>
struct alignas(16) FactorTable {
  static constexpr int kLoads = CeilDiv(Count, 2);

  constexpr explicit FactorTable(int32_t (*factor)(int lane, int n)) : words() {
    for (int lane = 0; lane < kWarp; ++lane) {
      for (int n = 0; n < Count; ++n) {
        const BarrettFactor prepared = MakeBarrettFactor(factor(lane, n));
        words[n / 2][lane][n % 2 * 2] = prepared.value;
        words[n / 2][lane][n % 2 * 2 + 1] = prepared.quotient;
      }
    }
  }
  int32_t words[kLoads][kWarp][4];
};

// A lane's own factors, in registers for as many transforms as its warp makes.
template <int Count>
class HeldFactors {
 public:
  SIGMILL_DEVICE explicit HeldFactors(const FactorTable<Count>& table) {
    SIGMILL_UNROLL
    for (int n = 0; n < FactorTable<Count>::kLoads; ++n) {
      Load4(table.words[n][Lane()], &words_[4 * n]);
    }
  }
  SIGMILL_DEVICE BarrettFactor operator[](int n) const {
    return {words_[2 * n], words_[2 * n + 1]};
  }

 private:
  int32_t words_[4 * FactorTable<Count>::kLoads];
};

}  // namespace sigmill::kernels
