#include "cpu_fallback/reference/ring.h"

namespace sigmill::reference {
namespace {

constexpr std::array<int32_t, kN> kZetas = [] {
  std::array<int32_t, kN> zetas{};
  for (int m = 0; m < kN; ++m) zetas[m] = Zeta(m);
  return zetas;
}();

constexpr int32_t AddMod(int32_t a, int32_t b) { return Lift(a + b - kQ); }
constexpr int32_t SubMod(int32_t a, int32_t b) { return Lift(a - b); }

template <int32_t (*Operation)(int32_t, int32_t)>
Poly Pairwise(const Poly& a, const Poly& b) {
  Poly result;
  for (int j = 0; j < kN; ++j) result[j] = Operation(a[j], b[j]);
  return result;
}

}  // namespace

Poly operator+(const Poly& a, const Poly& b) { return Pairwise<AddMod>(a, b); }
Poly operator-(const Poly& a, const Poly& b) { return Pairwise<SubMod>(a, b); }

// Algorithm 45.
Poly MultiplyNtt(const Poly& a, const Poly& b) { return Pairwise<MulMod>(a, b); }

// Algorithm 41. The middle loop counts m, since Clang would divide to count the values of start.
Poly Ntt(Poly w) {
  int m = 1;
  for (int len = 128; len >= 1; len /= 2) {
    for (int start = 0, end = 2 * m; m < end; ++m, start += 2 * len) {
      const int32_t z = kZetas[m];
      for (int j = start; j < start + len; ++j) {
        const int32_t t = MulMod(z, w[j + len]);
        w[j + len] = SubMod(w[j], t);
        w[j] = AddMod(w[j], t);
      }
    }
  }
  return w;
}

// Algorithm 42.
Poly InverseNtt(Poly w) {
  int m = kN;
  for (int len = 1; len < kN; len *= 2) {
    for (int start = 0; start < kN; start += 2 * len) {
      const int32_t z = -kZetas[--m];
      for (int j = start; j < start + len; ++j) {
        const int32_t t = w[j];
        w[j] = AddMod(t, w[j + len]);
        w[j + len] = MulMod(z, t - w[j + len]);
      }
    }
  }
  for (int32_t& coefficient : w) coefficient = MulMod(kInverseN, coefficient);
  return w;
}

int32_t InfinityNorm(const Poly& w) {
  int32_t norm = 0;
  for (const int32_t coefficient : w) norm = Max(norm, Abs(Centered(coefficient)));
  return norm;
}

}  // namespace sigmill::reference
