// What the batch code asks of an instruction set, and the helpers that follow from it.
//
// Everything in this folder is a template over an `Isa`, and is compiled once per instruction set.
// Keccak is vertical: a vector of `Words` holds the same word of kLanes sponges. Polynomials are
// horizontal: a `Vec` holds kWidth neighbouring coefficients. Plain arithmetic uses the compiler's
// vector operators. An Isa derives from VectorTypes, and adds:
//
//   kName                     the back end's name
//   Words, Keccak             the sponges' vector type, and its KeccakOps or a whole Permute
//   kScalarKeccakLanes        up to this many sponges are permuted faster one at a time
//   kHeldVectors              how many Vec the NTT keeps in registers
//   kHeldSums                 how many Words the sparse product keeps in registers
//   Multiplier                multiplication by a prepared factor; see ntt.h
//   Wide, MulAdd, Reduce      sums of 64-bit products, and their MontgomeryReduce
//   MulSmall(a, c)            a * c, for a and c in [0, 2^15)
//   LoadBytes(p)              kWidth bytes, zero-extended
//   SignBits(a)               bit i is the sign of lane i
//   Compress(a, keep)         the lanes whose bit is set in `keep`, moved to the front
//
// It may add these, which are then used:
//
//   HalfKeccak                the same for the first half of the lanes, if that is faster
//   DotHalves(a, b)           in each lane, the dot product of its two signed 16-bit halves
//   DotBytes(a, b)            the same in each half, of a's unsigned bytes and b's signed ones
//   ToBytes(a ... d)          the lanes of these vectors as bytes, chunk by chunk
//   kPermutesHalves           it is cheap to move 16-bit halves anywhere within a vector
//   LoadChunks, StoreChunks   16-byte chunks, at a stride in memory
//   ShuffleBytes              a byte shuffle within each chunk; a negative index gives zero
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#include "mldsa/compiler.h"
#include "mldsa/params.h"

#define SIGMILL_PRAGMA(text) _Pragma(#text)
#define SIGMILL_UNROLL_BY(count) SIGMILL_PRAGMA(GCC unroll count)

namespace sigmill::batch {

template <class T, int Size>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Size)));  // NOLINT(modernize-use-using): GCC needs it
};

template <int Size>
struct VectorTypes {
  using Vec = typename VectorOf<int32_t, Size>::Type;
  using UVec = typename VectorOf<uint32_t, Size>::Type;
  using ByteVec = typename VectorOf<int8_t, Size>::Type;
  static constexpr int kWidth = Size / 4;
  static constexpr int kVectors = kN / kWidth;  // in a polynomial
};

template <class Isa>
using Vec = typename Isa::Vec;

template <class Isa>
inline constexpr int kLanes = sizeof(typename Isa::Words) / 8;

template <class Isa>
concept DotsHalves = requires { &Isa::DotHalves; };

// A set of sponges, a bit for each.
using LaneMask = uint32_t;
constexpr LaneMask FirstLanes(int count) { return (1U << count) - 1; }

template <class Isa>
struct alignas(64) Poly {
  Vec<Isa> vectors[Isa::kVectors];

  SIGMILL_INLINE Vec<Isa>& operator[](int i) { return vectors[i]; }
  SIGMILL_INLINE const Vec<Isa>& operator[](int i) const { return vectors[i]; }
  int32_t* coefficients() { return reinterpret_cast<int32_t*>(vectors); }
  [[nodiscard]] const int32_t* coefficients() const {
    return reinterpret_cast<const int32_t*>(vectors);
  }
};

template <class V>
SIGMILL_INLINE V Load(const void* from) {
  V v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <class V>
SIGMILL_INLINE void Store(void* to, V v) {
  std::memcpy(to, &v, sizeof v);
}

template <class V>
SIGMILL_INLINE V Min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
SIGMILL_INLINE V Max(V a, V b) {
  return a > b ? a : b;
}

template <class V>
inline constexpr int kElements = sizeof(V) / sizeof(std::declval<V>()[0]);

// The vector whose element i is element(i), as a constant.
template <class V, class Element>
consteval V Tabulate(Element element) {
  using T = std::remove_reference_t<decltype(std::declval<V>()[0])>;
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return V{static_cast<T>(element(I))...};
  }(std::make_integer_sequence<int, kElements<V>>{});
}

// Element i of the result is element Pick(i) of a followed by b.
template <auto Pick, class V>
SIGMILL_INLINE V Shuffle(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) SIGMILL_LAMBDA {
    return __builtin_shufflevector(a, b, Pick(I)...);
  }(std::make_integer_sequence<int, kElements<V>>{});
}

// The first element of each 16-byte chunk, then the second of each, and so on.
template <class V>
SIGMILL_INLINE V AcrossChunks(V a) {
  constexpr int kChunks = sizeof(V) / 16;
  return Shuffle<[](int i) { return i % kChunks * (kElements<V> / kChunks) + i / kChunks; }>(a, a);
}

// Swaps the odd runs of a, each of `Run` elements, with the even runs of b. Its own inverse.
template <int Run, class V>
SIGMILL_INLINE void SwapRuns(V& a, V& b) {
  constexpr int kB = kElements<V>;
  const V first = Shuffle<[](int i) { return (i & Run) == 0 ? i : kB + i - Run; }>(a, b);
  b = Shuffle<[](int i) { return (i & Run) == 0 ? i + Run : kB + i; }>(a, b);
  a = first;
}

// Within each group of `Group` elements: a0 a1 a2 a3, b0 b1 b2 b3 -> a0 b0 a1 b1, a2 b2 a3 b3.
template <int Group, class V>
SIGMILL_INLINE void Zip(V& a, V& b) {
  constexpr auto kLow = [](int i) { return i % 2 * kElements<V> + i - i % Group + i % Group / 2; };
  const V first = Shuffle<kLow>(a, b);
  b = Shuffle<[](int i) { return decltype(kLow){}(i) + Group / 2; }>(a, b);
  a = first;
}

// The inverse of Zip: the even elements of each group go to a, and the odd ones to b.
template <int Group, class V>
SIGMILL_INLINE void Unzip(V& a, V& b) {
  constexpr auto kEven = [](int i) {
    return 2 * (i % Group) / Group * kElements<V> + i - i % Group + 2 * i % Group;
  };
  const V first = Shuffle<kEven>(a, b);
  b = Shuffle<[](int i) { return decltype(kEven){}(i) + 1; }>(a, b);
  a = first;
}

}  // namespace sigmill::batch
