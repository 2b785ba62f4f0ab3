// The inverse NTT for a warp.
//
// It is not Algorithm 42's network, but a cyclic transform by decimation in time, after which
// coefficient j is multiplied by zeta^-j. Most factors of the first two layers are then 1, and the
// last multiplication is also the reduction. That takes three quarters of the instructions.
#pragma once

#include <cstdint>

#include "kernels/ntt/warp.cuh"

namespace sigmill::kernels {

// For the butterfly on coefficients j and j + length.
SIGMILL_INLINE constexpr int32_t CyclicFactor(int j, int length) {
  return ZetaPower(-(j % length) * (kN / length));
}

// Seven for the middle phase, seven for the outer, and the eight of the last multiplication. In a
// phase, the butterfly on a lane's coefficients i and i + apart has number apart + i % apart - 1.
constexpr int32_t InverseLaneFactor(int lane, int n) {
  if (n >= 14) return ZetaPower(-(lane + kWarp * (n - 14)));
  const int stride = n < 7 ? 4 : kWarp;
  const int number = n % 7 + 1;
  const int apart = number >= 4 ? 4 : number >= 2 ? 2 : 1;
  return CyclicFactor(lane % stride + (number - apart) * stride, apart * stride);
}
static __device__ constexpr FactorTable<22> kInverseFactors(InverseLaneFactor);

class InverseNtt {
 public:
  // The first two layers double, and each of the other six adds a product. Of an x below 11q, that
  // product strays from [0, q] by at most q * x / 2^33.
  static constexpr int32_t kMaxInput = kQ / 4 * 3;
  static constexpr int32_t kStray = (11LL * kQ * kQ >> 33) + 1;
  static_assert(4 * kMaxInput + 6 * (kQ + kStray) < 11 * kQ);

  SIGMILL_DEVICE explicit InverseNtt(Exchange& exchange)
      : exchange_(exchange), factors_(kInverseFactors) {}

  // w = (256 * NTT^-1(w) + Bias) mod q, in [0, q). The bias costs nothing, and leaves only one side
  // of that range to correct.
  template <int32_t Bias>
  SIGMILL_DEVICE void Run(Coefficients& w) const {
    static_assert(Bias >= kStray && Bias < kQ - kStray);
    const auto plain_butterfly = [](int32_t& a, int32_t& b) SIGMILL_LAMBDA {
      const int32_t sum = a + b;
      b = a - b;
      a = sum;
    };
    constexpr BarrettFactor kQuarterTurn = MakeBarrettFactor(CyclicFactor(1, 2));
    Layer<1>([&](int i) SIGMILL_LAMBDA { plain_butterfly(w[i], w[i + 1]); });
    Layer<2>([&](int i) SIGMILL_LAMBDA {
      i % 2 == 0 ? plain_butterfly(w[i], w[i + 2]) : Butterfly(w[i], w[i + 2], kQuarterTurn);
    });
    __syncwarp();  // whoever last read the exchange has finished
    Store4(&exchange_.inner(0), &w[0]);
    Store4(&exchange_.inner(4), &w[4]);
    exchange_.InMiddleOrder(w, [&]() SIGMILL_LAMBDA { Phase<0>(w); });
    ForEachCoefficient([&](int i) SIGMILL_LAMBDA { w[i] = exchange_.outer(i); });
    Phase<7>(w);
    ForEachCoefficient([&](int i) SIGMILL_LAMBDA {
      const auto u = static_cast<uint32_t>(BarrettMulAdd(w[i], factors_[14 + i], Bias));
      w[i] = static_cast<int32_t>(min(u, u - kQ));
    });
  }

 private:
  template <int FirstFactor, int Apart = 1>
  SIGMILL_DEVICE void Phase(Coefficients& w) const {
    Layer<Apart>([&](int i) SIGMILL_LAMBDA {
      Butterfly(w[i], w[i + Apart], factors_[FirstFactor + Apart + i % Apart - 1]);
    });
    if constexpr (Apart < 4) Phase<FirstFactor, 2 * Apart>(w);
  }

  Exchange& exchange_;
  HeldFactors<22> factors_;
};

}  // namespace sigmill::kernels
