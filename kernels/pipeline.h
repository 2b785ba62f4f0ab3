// The kernels of one parameter set, as the host launches them.
#pragma once

#include <cstddef>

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

struct Pipeline {
  size_t key_bytes;

  // Once for a key.
  Kernel<KeyJob> expand_a;
  Kernel<KeyJob> pack;

  // Once for a batch; an item is a message.
  Kernel<Batch> crh;

  // A round of signing, in this sequence; an item is a slot.
  Kernel<Batch> schedule;
  Kernel<Batch> expand_mask;
  Kernel<Batch> compute_w;
  Kernel<Batch> sample_in_ball;
  Kernel<Batch> reject;
  Kernel<Batch> retire;

  // Verification, after crh; an item is a message, and has the slot of that number.
  Kernel<Batch> read_challenge;
  Kernel<Batch> recover_w;
  Kernel<Batch> compare_challenge;
};

Pipeline PipelineFor(Algorithm algorithm);

}  // namespace sigmill::kernels
