// mu and rho'' (Algorithm 7, lines 6 and 7): a thread for each message. It is the same for all
// parameter sets.
#pragma once

#include "kernels/shake/sponge.cuh"

namespace sigmill::kernels {

// Leaves mu at the start of the state.
SIGMILL_DEVICE Sponge256 HashMessage(const Chunk& chunk, const Input& input) {
  const uint64_t* words = chunk.words + input.first_word;
  Sponge256 mu;
  if (input.blocks == 0) mu.Xor<0, kWideSeedWords>(words);
  SIGMILL_NO_UNROLL
  for (uint32_t left = input.blocks; left > 0; --left, words += Sponge256::kRateWords) {
    mu.Xor<0, Sponge256::kRateWords>(words);
    mu.Permute();
  }
  return mu;
}

static __global__ void __launch_bounds__(kBlock, 4) Crh(Chunk chunk) {
  if (ThreadIndex() >= chunk.messages) return;
  const Input input = chunk.inputs[ThreadIndex()];
  Seeds& seeds = chunk.seeds[ThreadIndex()];
  const Sponge256 mu = HashMessage(chunk, input);
  SIGMILL_UNROLL
  for (int i = 0; i < kWideSeedWords; ++i) seeds.mu[i] = mu.state[i];

  Sponge256 rho_2;
  rho_2.Xor<0, kSeedWords>(static_cast<const uint64_t*>(input.signing_key));
  rho_2.Xor<kSeedWords, kSeedWords>(chunk.words + input.first_word - kSeedWords);
  rho_2.Xor<2 * kSeedWords, kWideSeedWords>(mu.state);
  rho_2.Pad<2 * kSeedBytes + kWideSeedBytes>();
  rho_2.Permute();
  SIGMILL_UNROLL
  for (int i = 0; i < kWideSeedWords; ++i) seeds.rho_2[i] = rho_2.state[i];
}

inline Kernel<Chunk> CrhKernel() { return {"CRH", Crh, 1, kBlock, 0}; }

}  // namespace sigmill::kernels
