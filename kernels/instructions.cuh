// Single instructions that nvcc does not choose from the plain C++ beside them. The simulator runs
// the C++, and has a matrix product of its own.
#pragma once

#include <cstdint>

#include "kernels/device.cuh"

namespace sigmill::kernels {

// Lane(), for the light stages of the signing kernel. nvcc would compute all that follows from the
// lane before the first round, and so take the registers that Compute_w needs.
SIGMILL_DEVICE uint32_t LaneHere() {
#ifdef __CUDA_ARCH__
  uint32_t thread = 0;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
  return thread % kWarp;
#else
  return Lane();
#endif
}

// nvcc would share a ^ b among Keccak's rows, and spend ten more instructions a round.
SIGMILL_DEVICE uint32_t Xor3(uint32_t a, uint32_t b, uint32_t c) {
#ifdef __CUDA_ARCH__
  asm("lop3.b32 %0, %0, %1, %2, 0x96;" : "+r"(a) : "r"(b), "r"(c));
  return a;
#else
  return a ^ b ^ c;
#endif
}

// a * b + c (mod 2^32). nvcc would move the addition out, to share the product, and a butterfly
// would take six instructions for four.
SIGMILL_DEVICE int32_t MulAdd(int32_t a, int32_t b, int32_t c) {
#ifdef __CUDA_ARCH__
  asm("mad.lo.s32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
#else
  return static_cast<int32_t>(int64_t{a} * b + c);
#endif
}

// nvcc would widen an operand once, outside a loop, and then multiply in 64 bits.
SIGMILL_DEVICE int64_t MulAddWide(int32_t a, int32_t b, int64_t c) {
#ifdef __CUDA_ARCH__
  auto low = static_cast<uint32_t>(c);
  auto high = static_cast<uint32_t>(c >> 32);
  // One IMAD.WIDE. An output may share its register with an input, so none is written until both
  // inputs have been read for the last time.
  asm("{ .reg .s32 t; mad.lo.cc.s32 t, %2, %3, %0; madc.hi.s32 %1, %2, %3, %1; mov.s32 %0, t; }"
      : "+r"(low), "+r"(high)
      : "r"(a), "r"(b));
  return static_cast<int64_t>(uint64_t{high} << 32 | low);
#else
  return int64_t{a} * b + c;
#endif
}

// c += a * b on the tensor cores, for 16 x 32 and 32 x 8 signed bytes that are spread over a warp.
// Lane 4g + t has bytes 4t to 4t + 3, in a[2h + r], of half h of a's row g + 8r, and in b[h] of
// half h of b's column g. Its c[2r + n] is in row g + 8r and column 2t + n.
SIGMILL_DEVICE void MatrixMulAdd(int32_t* c, const uint32_t* a, const uint32_t* b) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#elif defined(__CUDACC__)  // sm_75 has a quarter of that shape
  SIGMILL_UNROLL
  for (int i = 0; i < 4; ++i) {
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+r"(c[i % 2 * 2]), "+r"(c[i % 2 * 2 + 1])
                 : "r"(a[i]), "r"(b[i / 2]));
  }
#else
  simt::MatrixMulAdd(c, a, b);
#endif
}

}  // namespace sigmill::kernels
