// The NTT and its inverse for a warp, with eight coefficients in each thread's registers.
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

// Four words of padding after every 32 keep all three access patterns free of bank conflicts.
struct alignas(16) Exchange {
  SIGMILL_DEVICE int32_t& outer(int i) { return words[Lane() + 36 * i]; }
  SIGMILL_DEVICE int32_t& middle(int i) { return words[Lane() / 4 * 36 + Lane() % 4 + 4 * i]; }
  SIGMILL_DEVICE int32_t& inner(int i) { return words[Lane() / 4 * 4 + 8 * Lane() + i]; }
  int32_t words[kN + kN / 8];
};

enum class Direction : uint8_t { kForward, kInverse };

// Within a phase, butterflies are numbered like a heap: 1 for the longest, 2 and 3 for the next,
// and 4 to 7 for the shortest. `first` is the lane's first coefficient, and `stride` the gap to its
// next.
SIGMILL_INLINE constexpr BarrettFactor PhaseTwiddle(Direction direction, int first, int stride,
                                                    int number) {
  const int apart = number >= 4 ? 1 : number >= 2 ? 2 : 4;
  const int j = first + (2 * apart * number - kPerLane) * stride;
  return MakeBarrettFactor(direction == Direction::kForward ? ForwardTwiddle(j, apart * stride)
                                                            : InverseTwiddle(j, apart * stride));
}

// Each lane's 7 middle and 6 inner factors, two to a coalesced load.
struct alignas(16) LaneTwiddles {
  static constexpr int kLoads = 7;
  int32_t words[kLoads][kWarp][4];
};

constexpr LaneTwiddles MakeLaneTwiddles(Direction direction) {
  LaneTwiddles table{};
  for (int lane = 0; lane < kWarp; ++lane) {
    for (int n = 0; n < 13; ++n) {
      const BarrettFactor factor = n < 7 ? PhaseTwiddle(direction, lane / 4 * 32, 4, n + 1)
                                         : PhaseTwiddle(direction, 8 * lane, 1, n - 5);
      table.words[n / 2][lane][n % 2 * 2] = factor.value;
      table.words[n / 2][lane][n % 2 * 2 + 1] = factor.quotient;
    }
  }
  return table;
}

static __device__ const LaneTwiddles kForwardTwiddles = MakeLaneTwiddles(Direction::kForward);
static __device__ const LaneTwiddles kInverseTwiddles = MakeLaneTwiddles(Direction::kInverse);

// Holds the lane's twiddle factors in registers, for as many transforms as the warp makes.
//
// Nothing is reduced between layers. A product is below 5q/4 in magnitude, so the forward transform
// takes inputs up to q and gives outputs below 11q. The inverse at most doubles in each layer:
// inputs below 3q/4 give outputs below 192q, which is within what PartialReduce takes.
template <Direction D>
class WarpNtt {
 public:
  SIGMILL_DEVICE explicit WarpNtt(Exchange& exchange) : exchange_(exchange) {
    const LaneTwiddles& table = D == Direction::kForward ? kForwardTwiddles : kInverseTwiddles;
    SIGMILL_UNROLL
    for (int n = 0; n < LaneTwiddles::kLoads; ++n) Load4(table.words[n][Lane()], &twiddles_[4 * n]);
  }

  // NTT(w), or 256 * NTT^-1(w).
  SIGMILL_DEVICE void operator()(Coefficients& w) const {
    if constexpr (D == Direction::kForward) {
      Outer(w);
      __syncwarp();  // whoever last read the exchange has finished
      ForEach([&](int i) SIGMILL_LAMBDA { exchange_.outer(i) = w[i]; });
      Middle(w);
      Load4(&exchange_.inner(0), &w[0]);
      Load4(&exchange_.inner(4), &w[4]);
      Inner(w);
    } else {
      Inner(w);
      __syncwarp();
      Store4(&exchange_.inner(0), &w[0]);
      Store4(&exchange_.inner(4), &w[4]);
      Middle(w);
      ForEach([&](int i) SIGMILL_LAMBDA { w[i] = exchange_.outer(i); });
      Outer(w);
    }
  }

 private:
  template <class Body>
  SIGMILL_DEVICE static void ForEach(Body body) {
    SIGMILL_UNROLL
    for (int i = 0; i < kPerLane; ++i) body(i);
  }

  // BarrettMul, in four instructions forward and five back.
  SIGMILL_DEVICE static void Butterfly(int32_t& a, int32_t& b, BarrettFactor factor) {
    const auto times_factor_plus = [&](int32_t x, int32_t addend) SIGMILL_LAMBDA {
      return MulAdd(__mulhi(x, factor.quotient), -kQ, MulAdd(x, factor.value, addend));
    };
    if constexpr (D == Direction::kForward) {
      const int32_t sum = times_factor_plus(b, a);
      b = a + a - sum;
      a = sum;
    } else {
      const int32_t difference = a - b;
      a += b;
      b = times_factor_plus(difference, 0);
    }
  }

  // The last `Layers` layers among a lane's own coefficients.
  template <int Layers, class Twiddle>
  SIGMILL_DEVICE static void Phase(Coefficients& w, Twiddle twiddle) {
    Unrolled<4 * Layers>([&](auto n) SIGMILL_LAMBDA {
      constexpr int kLayer = decltype(n)::kValue / 4;
      constexpr int kButterfly = decltype(n)::kValue % 4;
      constexpr int kApart = 1 << (D == Direction::kForward ? Layers - 1 - kLayer : kLayer);
      constexpr int kFirst = kButterfly / kApart * 2 * kApart + kButterfly % kApart;
      Butterfly(w[kFirst], w[kFirst + kApart], twiddle(Index<(4 + kButterfly) / kApart>{}));
    });
  }

  SIGMILL_DEVICE BarrettFactor Held(int n) const {
    return {twiddles_[2 * n], twiddles_[2 * n + 1]};
  }

  SIGMILL_DEVICE static void Outer(Coefficients& w) {
    Phase<3>(w, [](auto number) SIGMILL_LAMBDA {
      constexpr BarrettFactor kSameInAllLanes = PhaseTwiddle(D, 0, kWarp, decltype(number)::kValue);
      return kSameInAllLanes;
    });
  }

  SIGMILL_DEVICE void Middle(Coefficients& w) const {
    __syncwarp();
    ForEach([&](int i) SIGMILL_LAMBDA { w[i] = exchange_.middle(i); });
    Phase<3>(w, [&](int number) SIGMILL_LAMBDA { return Held(number - 1); });
    ForEach([&](int i) SIGMILL_LAMBDA { exchange_.middle(i) = w[i]; });
    __syncwarp();
  }

  SIGMILL_DEVICE void Inner(Coefficients& w) const {
    Phase<2>(w, [&](int number) SIGMILL_LAMBDA { return Held(number + 5); });
  }

  Exchange& exchange_;
  int32_t twiddles_[4 * LaneTwiddles::kLoads];
};

using ForwardNtt = WarpNtt<Direction::kForward>;
using InverseNtt = WarpNtt<Direction::kInverse>;

}  // namespace sigmill::kernels
