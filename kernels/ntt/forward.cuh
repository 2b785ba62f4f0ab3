// The NTT (Algorithm 41) for a warp.
#pragma once

#include <cstdint>

#include "kernels/ntt/warp.cuh"

namespace sigmill::kernels {

// A phase's factors are numbered like a heap: 1 for its longest butterflies, 2 and 3 for the next,
// and 4 to 7 for the shortest. `first` is the lane's first coefficient, and `stride` the gap to its
// next.
SIGMILL_INLINE constexpr int32_t ForwardFactor(int first, int stride, int number) {
  const int apart = number >= 4 ? 1 : number >= 2 ? 2 : 4;
  return ForwardTwiddle(first + (2 * apart * number - kPerLane) * stride, apart * stride);
}

// The middle phase's 1 to 7, and then the inner phase's 2 to 7.
constexpr int32_t ForwardLaneFactor(int lane, int n) {
  return n < 7 ? ForwardFactor(lane / 4 * 32, 4, n + 1) : ForwardFactor(8 * lane, 1, n - 5);
}
static __device__ constexpr FactorTable<13> kForwardFactors(ForwardLaneFactor);

// Nothing is reduced between layers. A product is below 5q/4 in magnitude, so inputs up to q give
// outputs below 11q.
class ForwardNtt {
 public:
  SIGMILL_DEVICE explicit ForwardNtt(Exchange& exchange)
      : exchange_(exchange), factors_(kForwardFactors) {}

  SIGMILL_DEVICE void operator()(Coefficients& w) const {
    Phase<4>(w, [](auto number) SIGMILL_LAMBDA {
      constexpr BarrettFactor kSameInAllLanes =
          MakeBarrettFactor(ForwardFactor(0, kWarp, decltype(number)::kValue));
      return kSameInAllLanes;
    });
    __syncwarp();  // whoever last read the exchange has finished
    ForEachCoefficient([&](int i) SIGMILL_LAMBDA { exchange_.outer(i) = w[i]; });
    exchange_.InMiddleOrder(w, [&]() SIGMILL_LAMBDA {
      Phase<4>(w, [&](int number) SIGMILL_LAMBDA { return factors_[number - 1]; });
    });
    Load4(&exchange_.inner(0), &w[0]);
    Load4(&exchange_.inner(4), &w[4]);
    Phase<2>(w, [&](int number) SIGMILL_LAMBDA { return factors_[number + 5]; });
  }

 private:
  // The layers among a lane's own coefficients, from those that are `Apart` down to neighbours.
  template <int Apart, class Factor>
  SIGMILL_DEVICE static void Phase(Coefficients& w, Factor factor) {
    Layer<Apart>([&](auto first) SIGMILL_LAMBDA {
      constexpr int kFirst = decltype(first)::kValue;
      Butterfly(w[kFirst], w[kFirst + Apart], factor(Index<(kPerLane + kFirst) / (2 * Apart)>{}));
    });
    if constexpr (Apart > 1) Phase<Apart / 2>(w, factor);
  }

  Exchange& exchange_;
  HeldFactors<13> factors_;
};

}  // namespace sigmill::kernels
