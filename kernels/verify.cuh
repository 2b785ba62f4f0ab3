// ML-DSA.Verify_internal (Algorithm 8) in three kernels, from the building blocks of signing.
#pragma once

#include "kernels/checks.cuh"
#include "kernels/commitment.cuh"
#include "kernels/crh.cuh"
#include "kernels/shake/challenge.cuh"
#include "mldsa/rounding.h"

namespace sigmill::kernels {

template <class P>
SIGMILL_DEVICE Transcript<P>& TranscriptAt(const Chunk& chunk, uint32_t message) {
  return static_cast<Transcript<P>*>(chunk.transcripts)[message];
}

// Line 8: a thread for each signature. That can be a bearer token, so these kernels also wipe what
// they derive from it (FIPS 204 §3.6.3).
template <class P>
__global__ void __launch_bounds__(kBlock, 4) ReadChallenge(Chunk chunk) {
  const uint32_t message = ThreadIndex();
  if (message >= chunk.messages) return;
  const uint8_t* const signature = SignatureAt<P>(chunk, message);
  uint64_t c_tilde[P::kCTildeBytes / 8] = {};
  SIGMILL_UNROLL
  for (int i = 0; i < P::kCTildeBytes; ++i) c_tilde[i / 8] |= uint64_t{signature[i]} << (i % 8 * 8);
  auto& storage = ThreadShared<BallStorage>();
  DeriveChallenge(c_tilde, TranscriptAt<P>(chunk, message), storage);
  SIGMILL_UNROLL
  for (uint32_t& word : storage.words) word = 0;
}

template <class P>
struct RecoverShared {
  Exchange exchange;
  uint32_t hints[P::kK][kPerLane];  // a bit for each coefficient
};

// Algorithm 21, with a lane for each position. Returns whether the lane's share is well formed.
template <class P>
SIGMILL_DEVICE bool UnpackHints(const uint8_t* encoded, RecoverShared<P>& shared) {
  uint32_t ends[P::kK];
  bool well_formed = true;
  SIGMILL_UNROLL
  for (int row = 0; row < P::kK; ++row) {
    ends[row] = encoded[P::kOmega + row];
    well_formed &= ends[row] <= P::kOmega && (row == 0 || ends[row - 1] <= ends[row]);
    if (Lane() < kPerLane) shared.hints[row][Lane()] = 0;
  }
  __syncwarp();
  SIGMILL_UNROLL
  for (uint32_t first = 0; first < P::kOmega; first += kWarp) {
    const uint32_t n = first + Lane();
    if (n >= P::kOmega) continue;
    int row = 0;
    bool starts_row = n == 0;
    SIGMILL_UNROLL
    for (const uint32_t end : ends) {
      row += end <= n ? 1 : 0;
      starts_row |= end == n;
    }
    const uint32_t position = encoded[n];
    if (row == P::kK) {
      well_formed &= position == 0;
    } else {
      well_formed &= starts_row || encoded[n - 1] < position;
      atomicOr(&shared.hints[row][position / kWarp], 1U << (position % kWarp));
    }
  }
  __syncwarp();
  return well_formed;
}

// Lines 9 and 10, and the checks on z and h: a warp for each signature.
template <class P>
__global__ void __launch_bounds__(kBlock, 3) RecoverW(Chunk chunk) {
  const uint32_t message = WarpIndex();
  if (message >= chunk.messages) return;
  const DeviceKey<P>& key = AsKey<P>(chunk.inputs[message].verifying_key);
  const uint8_t* signature = SignatureAt<P>(chunk, message);
  const auto skip = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(signature)) % 4;
  const auto* packed_z = reinterpret_cast<const uint32_t*>(signature - skip + P::kZOffset);
  Transcript<P>& transcript = TranscriptAt<P>(chunk, message);
  auto& shared = WarpShared<RecoverShared<P>>();

  ZCheck<P> norm;
  const bool well_formed = UnpackHints(signature + P::kHintOffset, shared);
  Coefficients z_hat[P::kL];
  const ForwardNtt forward(shared.exchange);
  SIGMILL_UNROLL
  for (int row = 0; row < P::kL; ++row) {
    z_hat[row] = UnpackNegated<P>(packed_z, row, 8 * skip);
    SIGMILL_UNROLL
    for (const int32_t z : z_hat[row].values) norm.Add(z);
    forward(z_hat[row]);
  }
  const bool acceptable = !__any_sync(kFullWarp, !well_formed || norm.exceeded());
  if (Lane() == 0) transcript.well_formed = acceptable ? 1 : 0;
  const uint32_t c = transcript.c.lanes[Lane()];
  Coefficients c_hat;
  ForEachCoefficient(
      [&](int i) SIGMILL_LAMBDA { c_hat[i] = static_cast<int32_t>(c << (30 - 2 * i)) >> 30; });
  forward(c_hat);

  const InverseNtt inverse(shared.exchange);
  SIGMILL_NO_UNROLL
  for (int row = 0; row < P::kK; ++row) {
    ProductSum sum = MatrixRow(key, row, z_hat);
    sum.Add(key.t_hat[row], c_hat);
    Coefficients w = sum.template Invert<P::kGamma2>(inverse);
    SIGMILL_UNROLL
    for (int i = 0; i < kPerLane; ++i) {
      const Split split = DecomposeShifted<P>(w[i]);
      const int32_t hinted = HintedHighBits<P>(split);
      w[i] = (shared.hints[row][i] >> Lane() & 1) != 0 ? hinted : split.high;
    }
    EncodeW1<P>(w, shared.exchange, transcript.w1[row]);
  }
  WipeShared(shared);
}

// Lines 7, 12 and 13: a thread for each signature. It takes nothing from signing, not even mu. A
// new signature that fails is erased, so it never leaves the device.
template <class P>
__global__ void __launch_bounds__(kBlock, 4) CompareChallenge(Chunk chunk) {
  const uint32_t message = ThreadIndex();
  if (message >= chunk.messages) return;
  const Transcript<P>& transcript = TranscriptAt<P>(chunk, message);
  const Sponge256 mu = HashMessage(chunk, chunk.inputs[message]);
  const Sponge256 hash = HashCommitment(mu.state, transcript);
  uint64_t difference = 0;
  SIGMILL_UNROLL
  for (int i = 0; i < P::kCTildeBytes / 8; ++i) difference |= hash.state[i] ^ transcript.c_tilde[i];
  const bool valid = difference == 0 && transcript.well_formed != 0;
  chunk.verdicts[message] = valid ? 1 : 0;
  if (valid || chunk.seeds == nullptr) return;
  SIGMILL_NO_UNROLL
  for (int i = 0; i < P::kSignatureBytes; ++i) SignatureAt<P>(chunk, message)[i] = 0;
}

template <class P>
Kernel<Chunk> ReadChallengeKernel() {
  return {"ReadChallenge", ReadChallenge<P>, 1, kBlock, kBlock * sizeof(BallStorage)};
}

template <class P>
Kernel<Chunk> RecoverWKernel() {
  return {"Recover_w", RecoverW<P>, kWarp, kBlock, kWarpsPerBlock * sizeof(RecoverShared<P>)};
}

template <class P>
Kernel<Chunk> CompareChallengeKernel() {
  return {"CompareChallenge", CompareChallenge<P>, 1, kBlock, 0};
}

}  // namespace sigmill::kernels
