// c~ and c (Algorithm 7, lines 15 and 16): a thread for each attempt.
#pragma once

#include "kernels/shake/challenge.cuh"

namespace sigmill::kernels {

template <class P>
SIGMILL_DEVICE void SampleInBall(const Seeds& seeds, Transcript<P>& transcript,
                                 BallStorage& storage) {
  const Sponge256 hash = HashCommitment(seeds.mu, transcript);
  DeriveChallenge(hash.state, transcript, storage);
}

}  // namespace sigmill::kernels
