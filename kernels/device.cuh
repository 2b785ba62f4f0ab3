// Helpers for all kernels.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/layout.h"
#include "kernels/pipeline.h"
#include "mldsa/compiler.h"

#define SIGMILL_DEVICE __device__ __forceinline__

extern "C" {
extern __shared__ uint4 dynamic_shared_memory[];
}

namespace sigmill::kernels {

inline constexpr unsigned kFullWarp = 0xFFFFFFFF;

// Kernels that need many registers also name how many blocks an SM must hold. Without that, ptxas
// may spill a register or two to fit one more.
inline constexpr int kBlock = 128;
inline constexpr int kWarpsPerBlock = kBlock / kWarp;

SIGMILL_DEVICE uint32_t Lane() { return threadIdx.x % kWarp; }
SIGMILL_DEVICE uint32_t ThreadIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

// The same in all lanes. Taking it from lane 0 lets the compiler know that, and drop the code that
// would bring a diverged warp together again.
SIGMILL_DEVICE uint32_t WarpIndex() { return __shfl_sync(kFullWarp, ThreadIndex() / kWarp, 0); }

// Shared memory as an array of T, one for each thread or for each warp.
template <class T>
SIGMILL_DEVICE T& ThreadShared() {
  return reinterpret_cast<T*>(dynamic_shared_memory)[threadIdx.x];
}
template <class T>
SIGMILL_DEVICE T& WarpShared() {
  return reinterpret_cast<T*>(dynamic_shared_memory)[threadIdx.x / kWarp];
}

template <class T>
SIGMILL_DEVICE void Spread(const uint4& v, T* to) {
  to[0] = static_cast<T>(v.x);
  to[1] = static_cast<T>(v.y);
  to[2] = static_cast<T>(v.z);
  to[3] = static_cast<T>(v.w);
}

// 16 aligned bytes in one access.
template <class T>
SIGMILL_DEVICE void Load4(const T* from, T* to) {
  Spread(uint4(*reinterpret_cast<const uint4*>(from)), to);
}
template <class T>
SIGMILL_DEVICE void Load4ReadOnly(const T* global, T* to) {
  Spread(__ldg(reinterpret_cast<const uint4*>(global)), to);
}
template <class T>
SIGMILL_DEVICE void Store4(T* to, const T* from) {
  *reinterpret_cast<uint4*>(to) = make_uint4(from[0], from[1], from[2], from[3]);
}

// Shared memory outlives a kernel, so a warp clears what held secrets.
template <class T>
SIGMILL_DEVICE void WipeShared(T& shared) {
  static_assert(sizeof(T) % sizeof(uint4) == 0);
  __syncwarp();
  SIGMILL_UNROLL
  for (uint32_t first = 0; first < sizeof(T) / sizeof(uint4); first += kWarp) {
    if (first + Lane() < sizeof(T) / sizeof(uint4)) {
      reinterpret_cast<uint4*>(&shared)[first + Lane()] = make_uint4(0, 0, 0, 0);
    }
  }
}

// Field 32 * step + Lane() of a packed polynomial, which starts `skip` bits into its first word. A
// step is exactly `Bits` words.
template <int Bits>
SIGMILL_DEVICE int32_t LaneField(const uint32_t* packed, uint32_t step, uint32_t skip = 0) {
  const uint32_t bit = Lane() * Bits + skip;
  const uint32_t* low = packed + bit / 32;
  const uint32_t* high = packed + (bit + Bits - 1) / 32;
  // Moved to the top first, since the shift down can share an instruction with an addition.
  const uint32_t at_top = __funnelshift_l(low[step * Bits], high[step * Bits], 0 - (bit + Bits));
  return static_cast<int32_t>(at_top >> (32 - Bits));
}

// Any field of a packed polynomial.
template <int Bits>
SIGMILL_DEVICE int32_t FieldAt(const uint32_t* packed, uint32_t index) {
  const uint32_t bit = index * Bits;
  const uint64_t both = packed[bit / 32] | uint64_t{packed[(bit + Bits - 1) / 32]} << 32;
  return static_cast<int32_t>(both >> bit % 32 & ((1U << Bits) - 1));
}

// Joins eight bytes that are each below 16.
SIGMILL_DEVICE uint32_t PackNibbles(uint64_t bytes) {
  const auto low = static_cast<uint32_t>(bytes);
  const auto high = static_cast<uint32_t>(bytes >> 32);
  return __byte_perm(low | low >> 4, high | high >> 4, 0x6420);
}

template <class P>
SIGMILL_DEVICE const DeviceKey<P>& AsKey(const void* key) {
  return *static_cast<const DeviceKey<P>*>(key);
}

// It may start at any byte.
template <class P>
SIGMILL_DEVICE uint8_t* SignatureAt(const Chunk& chunk, uint32_t message) {
  return chunk.signatures + size_t{message} * P::kSignatureBytes;
}

}  // namespace sigmill::kernels
