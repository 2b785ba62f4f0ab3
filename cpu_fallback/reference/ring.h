// The ring R_q and its NTT representation (FIPS 204 §7.5 and §7.6). Coefficients stay in [0, q).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "mldsa/field.h"
#include "mldsa/params.h"

namespace sigmill::reference {

struct Poly : std::array<int32_t, kN> {};
template <size_t Size>
using Vector = std::array<Poly, Size>;
template <class P>
using Matrix = std::array<Vector<P::kL>, P::kK>;

Poly operator+(const Poly& a, const Poly& b);
Poly operator-(const Poly& a, const Poly& b);
Poly MultiplyNtt(const Poly& a, const Poly& b);
Poly Ntt(Poly w);
Poly InverseNtt(Poly w);
int32_t InfinityNorm(const Poly& w);

// The vector whose entry i is entry(i).
template <size_t Size, class Entry>
Vector<Size> MakeVector(Entry entry) {
  Vector<Size> result;
  for (size_t i = 0; i < Size; ++i) result[i] = entry(i);
  return result;
}

// The standard applies functions of Z_q to vectors, coefficient by coefficient.
template <size_t Size, class Function, class... More>
Vector<Size> Coefficientwise(Function function, const Vector<Size>& v, const More&... more) {
  Vector<Size> result;
  for (size_t i = 0; i < Size; ++i) {
    for (size_t j = 0; j < kN; ++j) result[i][j] = function(v[i][j], more[i][j]...);
  }
  return result;
}

template <size_t Size>
Vector<Size> operator+(const Vector<Size>& a, const Vector<Size>& b) {
  return MakeVector<Size>([&](size_t i) { return a[i] + b[i]; });
}

template <size_t Size>
Vector<Size> operator-(const Vector<Size>& a, const Vector<Size>& b) {
  return MakeVector<Size>([&](size_t i) { return a[i] - b[i]; });
}

template <size_t Size>
Vector<Size> Ntt(const Vector<Size>& v) {
  return MakeVector<Size>([&](size_t i) { return Ntt(v[i]); });
}

template <size_t Size>
Vector<Size> InverseNtt(const Vector<Size>& v) {
  return MakeVector<Size>([&](size_t i) { return InverseNtt(v[i]); });
}

// Algorithm 47.
template <size_t Size>
Vector<Size> ScalarVectorNtt(const Poly& c, const Vector<Size>& v) {
  return MakeVector<Size>([&](size_t i) { return MultiplyNtt(c, v[i]); });
}

// Algorithm 48.
template <size_t Rows, size_t Columns>
Vector<Rows> MatrixVectorNtt(const std::array<Vector<Columns>, Rows>& m, const Vector<Columns>& v) {
  return MakeVector<Rows>([&](size_t i) {
    Poly sum{};
    for (size_t j = 0; j < Columns; ++j) sum = sum + MultiplyNtt(m[i][j], v[j]);
    return sum;
  });
}

// The larger of two numbers in [0, 2^31), without a branch.
constexpr int32_t Max(int32_t a, int32_t b) { return a ^ ((a ^ b) & SignMask(a - b)); }

template <size_t Size>
int32_t InfinityNorm(const Vector<Size>& v) {
  int32_t norm = 0;
  for (const Poly& w : v) norm = Max(norm, InfinityNorm(w));
  return norm;
}

}  // namespace sigmill::reference
