// The kernels of one parameter set, as the host launches them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/layout.h"
#include "mldsa/params.h"

namespace sigmill::kernels {

template <class Arguments>
struct Kernel {
  const char* name;
  void (*entry)(Arguments);
  int threads_per_item;
  int block_threads;
  size_t shared_bytes;
};

// The signing kernel: the warps that an SM holds, at 168 registers a thread, and the most in a
// block.
inline constexpr uint32_t kResidentWarps = 12;
inline constexpr uint32_t kMaxWarps = 8;

struct Pipeline {
  size_t key_bytes;
  size_t workspace_bytes;
  size_t transcript_bytes;

  // Once for a key.
  Kernel<KeyJob> expand_a;
  Kernel<KeyJob> pack;

  // Signing. An item of `sign` is a block, here of one warp; see WithWarps.
  Kernel<Chunk> crh;
  Kernel<Chunk> sign;

  // Verifying.
  Kernel<Chunk> read_challenge;
  Kernel<Chunk> recover_w;
  Kernel<Chunk> compare_challenge;
};

inline Kernel<Chunk> WithWarps(const Kernel<Chunk>& sign, uint32_t warps) {
  const auto threads = static_cast<int>(warps * kWarp);
  return {sign.name, sign.entry, threads, threads, warps * sign.shared_bytes};
}

Pipeline PipelineFor(Algorithm algorithm);

}  // namespace sigmill::kernels
