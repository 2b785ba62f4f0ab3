// mu and rho'' (Algorithm 7, lines 6 and 7): a thread for each message.
#pragma once

#include "kernels/shake/sponge.cuh"

namespace sigmill::kernels {

template <class P>
__global__ void __launch_bounds__(kBlock, 4) Crh(Batch batch) {
  const uint32_t message = ThreadIndex();
  if (message >= batch.count) return;
  CountTrip<1>();
  const Input& input = batch.inputs[message];
  const uint64_t* words = batch.words + input.first_word;
  Seeds& seeds = batch.seeds[message];

  Sponge256 mu;
  if (input.blocks == 0) mu.Xor<0, kWideSeedWords>(words);
  SIGMILL_NO_UNROLL
  for (uint32_t left = input.blocks; left > 0; --left, words += Sponge256::kRateWords) {
    CountTrip<2>();
    mu.Xor<0, Sponge256::kRateWords>(words);
    mu.Permute();
  }
  SIGMILL_UNROLL
  for (int i = 0; i < kWideSeedWords; ++i) seeds.mu[i] = mu.state[i];
  if (!batch.signing) return;
  CountTrip<3>();

  Sponge256 rho_2;
  rho_2.Xor<0, kSeedWords>(KeyOf<P>(batch, message).key);
  rho_2.Xor<kSeedWords, kSeedWords>(input.rnd);
  rho_2.Xor<2 * kSeedWords, kWideSeedWords>(mu.state);
  rho_2.Pad<2 * kSeedBytes + kWideSeedBytes>();
  rho_2.Permute();
  SIGMILL_UNROLL
  for (int i = 0; i < kWideSeedWords; ++i) seeds.rho_2[i] = rho_2.state[i];
}

template <class P>
Kernel<Batch> CrhKernel() {
  return {"CRH", Crh<P>, 1, kBlock, 0};
}

}  // namespace sigmill::kernels
