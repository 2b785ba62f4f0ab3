// From a commitment to its challenge, a thread each.
#pragma once

#include <cstdint>

#include "kernels/shake/samplers.cuh"
#include "kernels/shake/sponge.cuh"

namespace sigmill::kernels {

// Leaves c~ = H(mu | w1Encode(w1)) at the start of the state.
template <class P>
SIGMILL_DEVICE Sponge256 HashCommitment(const uint64_t* mu, const Transcript<P>& transcript) {
  constexpr int kRate = Sponge256::kRateWords;
  constexpr int kWords = kWideSeedWords + P::kK * P::kW1Bytes / 8;
  const auto* w1 = reinterpret_cast<const uint64_t*>(transcript.w1);

  Sponge256 sponge;
  sponge.Xor<0, kWideSeedWords>(mu);
  sponge.Xor<kWideSeedWords, kRate - kWideSeedWords>(w1);
  w1 += kRate - kWideSeedWords;
  SIGMILL_NO_UNROLL
  for (int left = kWords / kRate; left > 1; --left, w1 += kRate) {
    sponge.Permute();
    sponge.Xor<0, kRate>(w1);
  }
  sponge.Permute();
  sponge.Xor<0, kWords % kRate>(w1);
  sponge.Pad<kWords % kRate * 8>();
  sponge.Permute();
  return sponge;
}

// Sets c~, and c = SampleInBall(c~).
template <class P>
SIGMILL_DEVICE void DeriveChallenge(const uint64_t* c_tilde, Transcript<P>& transcript,
                                    BallStorage& storage) {
  SIGMILL_UNROLL
  for (int i = 0; i < P::kCTildeBytes / 8; ++i) transcript.c_tilde[i] = c_tilde[i];
  Sponge256 sponge;
  sponge.Xor<0, P::kCTildeBytes / 8>(c_tilde);
  sponge.Pad<P::kCTildeBytes>();
  SampleInBall_vartime<P>(sponge, storage, transcript.c);
}

}  // namespace sigmill::kernels
