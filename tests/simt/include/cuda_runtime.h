// The part of CUDA's runtime API and device language that the simulator stands in for. With this
// folder on the include path, kernels and host code compile unchanged with the host compiler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the names are CUDA's.

#define CUDART_VERSION 13000

enum cudaError_t : int {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInsufficientDriver = 35,
  cudaErrorDevicesUnavailable = 46,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorInvalidResourceHandle = 400,
  cudaErrorNotReady = 600,
  cudaErrorIllegalAddress = 700,
  cudaErrorLaunchFailure = 719,
  cudaErrorUnknown = 999,
};

enum cudaMemcpyKind : uint8_t { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost = 2 };
inline constexpr unsigned cudaStreamNonBlocking = 1;
inline constexpr unsigned cudaEventBlockingSync = 1;
inline constexpr unsigned cudaEventDisableTiming = 2;

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;

struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem;
  int major;
  int minor;
  int multiProcessorCount;
  int pciBusID;
  int pciDeviceID;
  int pciDomainID;
};

struct dim3 {  // launches have one dimension
  explicit constexpr dim3(unsigned size = 1) : x(size) {}
  unsigned x;
};

// Copies as one 16-byte access, which the compiler may not split or narrow.
struct alignas(16) uint4 {
  uint4() = default;
  [[gnu::always_inline]] uint4(const uint4& other) { *this = other; }
  [[gnu::always_inline]] uint4& operator=(const uint4& other) {
    using Whole [[gnu::vector_size(16), gnu::may_alias]] = unsigned;
    Whole whole = *reinterpret_cast<const Whole*>(&other);
#ifdef __x86_64__
    __asm__("" : "+x"(whole));
#else
    __asm__("" : "+w"(whole));
#endif
    *reinterpret_cast<Whole*>(this) = whole;
    return *this;
  }
  unsigned x, y, z, w;
};

[[gnu::always_inline]] inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) {
  uint4 v;
  v.x = x, v.y = y, v.z = z, v.w = w;
  return v;
}

namespace simt {

// A kernel with the one argument that it is launched with.
struct KernelCall {
  void (*entry)();
  void (*invoke)(const KernelCall&);
  alignas(16) unsigned char argument[256];
};
cudaError_t Launch(const KernelCall& call, dim3 grid, dim3 block, size_t shared,
                   cudaStream_t stream);

enum class Meeting : uint8_t { kSyncWarp, kShuffle, kBallot, kMatrixProduct, kSyncThreads };
uint32_t Meet(Meeting kind, unsigned mask, uint32_t value, unsigned source_lane, int line);
uint32_t Atomic(uint32_t* address, uint32_t add, uint32_t bits);
void MatrixMulAdd(int32_t* c, const uint32_t* a, const uint32_t* b);  // mma.m16n8k32, of s8
[[gnu::const]] dim3 ThreadIdx();
[[gnu::const]] dim3 BlockIdx();
[[gnu::const]] dim3 BlockDim();

}  // namespace simt

cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaMalloc(void** pointer, size_t size);
cudaError_t cudaFree(void* pointer);
cudaError_t cudaMallocHost(void** pointer, size_t size);
cudaError_t cudaFreeHost(void* pointer);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamQuery(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
const char* cudaGetErrorName(cudaError_t error);
const char* cudaGetErrorString(cudaError_t error);

template <class Argument>
cudaError_t cudaLaunchKernel(void (*kernel)(Argument), dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  simt::KernelCall call{};
  static_assert(sizeof(Argument) <= sizeof call.argument);
  std::memcpy(call.argument, arguments[0], sizeof(Argument));
  call.entry = reinterpret_cast<void (*)()>(kernel);
  call.invoke = [](const simt::KernelCall& self) __attribute__((no_sanitize("address", "thread"))) {
    reinterpret_cast<void (*)(Argument)>(self.entry)(
        *reinterpret_cast<const Argument*>(self.argument));
  };
  return simt::Launch(call, grid, block, shared_bytes, stream);
}

// The device language, for files that are compiled as kernels.
#ifdef SIMT_KERNELS

#define __global__
#define __device__
#define __constant__
#define __shared__  // only the dynamic array, which the simulator defines
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define threadIdx (::simt::ThreadIdx())
#define blockIdx (::simt::BlockIdx())
#define blockDim (::simt::BlockDim())

__forceinline__ void __syncthreads(int line = __builtin_LINE()) {
  simt::Meet(simt::Meeting::kSyncThreads, ~0U, 0, 0, line);
}
__forceinline__ void __syncwarp(unsigned mask = ~0U, int line = __builtin_LINE()) {
  simt::Meet(simt::Meeting::kSyncWarp, mask, 0, 0, line);
}
__forceinline__ uint32_t __shfl_sync(unsigned mask, uint32_t value, unsigned lane,
                                     int line = __builtin_LINE()) {
  return simt::Meet(simt::Meeting::kShuffle, mask, value, lane, line);
}
__forceinline__ uint32_t __ballot_sync(unsigned mask, bool vote, int line = __builtin_LINE()) {
  return simt::Meet(simt::Meeting::kBallot, mask, vote ? 1 : 0, 0, line);
}
__forceinline__ bool __any_sync(unsigned mask, bool vote, int line = __builtin_LINE()) {
  return __ballot_sync(mask, vote, line) != 0;
}
__forceinline__ uint32_t atomicAdd(uint32_t* at, uint32_t add) { return simt::Atomic(at, add, 0); }
__forceinline__ uint32_t atomicOr(uint32_t* at, uint32_t bits) { return simt::Atomic(at, 0, bits); }

__forceinline__ uint32_t min(uint32_t a, uint32_t b) { return a < b ? a : b; }
__forceinline__ uint32_t max(uint32_t a, uint32_t b) { return a > b ? a : b; }
__forceinline__ int __mulhi(int a, int b) { return static_cast<int>(int64_t{a} * b >> 32); }
__forceinline__ uint4 __ldg(const uint4* at) { return *at; }
__forceinline__ int __popc(uint32_t a) { return __builtin_popcount(a); }
__forceinline__ int __ffs(int a) { return __builtin_ffs(a); }
__forceinline__ uint32_t __funnelshift_l(uint32_t low, uint32_t high, uint32_t shift) {
  return static_cast<uint32_t>((uint64_t{high} << 32 | low) << (shift & 31) >> 32);
}
__forceinline__ uint32_t __funnelshift_r(uint32_t low, uint32_t high, uint32_t shift) {
  return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> (shift & 31));
}
__forceinline__ uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t selectors) {
  const auto pick = [&](int i) __attribute__((always_inline)) {
    const uint64_t byte = (uint64_t{high} << 32 | low) >> (8 * (selectors >> (4 * i) & 7)) & 0xFF;
    return static_cast<uint32_t>(byte) << (8 * i);
  };
  return pick(0) | pick(1) | pick(2) | pick(3);
}

#endif  // SIMT_KERNELS

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
