// What code that is shared between the host and the device asks of the compiler.
#pragma once

#include <utility>

// Shared code is always inlined, so it takes on the instruction set of whoever calls it.
#ifdef __CUDACC__
#define SIGMILL_INLINE __host__ __device__ __forceinline__
#define SIGMILL_LAMBDA
#else
#define SIGMILL_INLINE [[gnu::always_inline]] inline
#define SIGMILL_LAMBDA __attribute__((always_inline))
#endif

#ifdef __CUDA_ARCH__
#define SIGMILL_UNROLL _Pragma("unroll")
#define SIGMILL_NO_UNROLL _Pragma("unroll 1")
#elif defined(__CUDACC__)
#define SIGMILL_UNROLL
#define SIGMILL_NO_UNROLL
#else
#define SIGMILL_UNROLL _Pragma("GCC unroll 64")
#define SIGMILL_NO_UNROLL _Pragma("GCC unroll 1")
#endif

namespace sigmill {

// A loop index that is also a constant expression: `Index<3>{}` converts to 3.
template <int I>
struct Index {
  static constexpr int kValue = I;
  SIGMILL_INLINE constexpr operator int() const { return I; }  // NOLINT(*-explicit-*)
};

template <class Body, int... I>
SIGMILL_INLINE constexpr void ForEachIndex(Body& body, std::integer_sequence<int, I...>) {
  (body(Index<I>{}), ...);
}

// Calls body(Index<0>{}) ... body(Index<N - 1>{}), for loops whose index feeds a template.
template <int N, class Body>
SIGMILL_INLINE constexpr void Unrolled(Body body) {
  ForEachIndex(body, std::make_integer_sequence<int, N>{});
}

template <class T>
SIGMILL_INLINE constexpr T CeilDiv(T a, T b) {
  return (a + b - 1) / b;
}

}  // namespace sigmill
