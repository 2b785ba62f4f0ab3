// The memory that the host and the kernels share, and the kernels' arguments.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mldsa/compiler.h"
#include "mldsa/params.h"

namespace sigmill::kernels {

inline constexpr int kWarp = 32;
inline constexpr int kSeedWords = kSeedBytes / 8;
inline constexpr int kWideSeedWords = kWideSeedBytes / 8;

// A polynomial in the NTT domain. Lane i of a warp holds coefficients 8i to 8i + 7, and loads them
// in two coalesced halves. Prepared keys carry the factor kProductScale.
struct alignas(16) NttPoly {
  SIGMILL_INLINE int32_t& operator[](int j) { return halves[j / 4 % 2][j / 8][j % 4]; }
  int32_t halves[2][kWarp][4];
};

// Eight polynomials with a byte for each coefficient, as the tensor cores take them (dpstpm.cuh).
struct alignas(16) ByteMatrix {
  uint32_t words[4][kWarp][4];
};

template <class P>
struct alignas(128) DeviceKey {
  uint64_t key[kSeedWords];  // K, for signing; first, where CRH finds it under any parameter set
  alignas(128) NttPoly a_hat[P::kK][P::kL];  // negated; see UnpackNegated

  NttPoly t_hat[P::kK];  // -t1 * 2^d, for verifying

  // For signing. t0 - s2 is 256 * t_high + t_low. ML-DSA-44 has t0 itself in the four spare
  // columns.
  ByteMatrix minus_s2, minus_s1, t_high, t_low;
};

// The arguments of the kernels that prepare a key.
struct KeyJob {
  const uint32_t* encoded;  // sk or pk
  void* key;                // a DeviceKey
  bool is_private;
};

// A message of a chunk.
struct Input {
  const void* signing_key;  // each a DeviceKey, or null
  const void* verifying_key;
  uint32_t first_word;  // in Chunk::words; if it is to be signed, rnd stands just before
  uint32_t blocks;      // of tr | M', padded for SHAKE256; or 0 if mu itself stands there
};

struct alignas(16) Seeds {
  uint64_t mu[kWideSeedWords];
  uint64_t rho_2[kWideSeedWords];
};

// Coefficient lane + 32i of c is the signed number in bits 2i and 2i + 1 of lanes[lane].
struct alignas(16) Challenge {
  uint16_t lanes[kWarp];
};

// The working memory of a verification, and a part of an attempt's.
template <class P>
struct alignas(32) Transcript {
  uint8_t w1[P::kK][P::kW1Bytes];
  Challenge c;
  uint64_t c_tilde[P::kCTildeBytes / 8];
  uint32_t well_formed;  // of a signature that is verified
};

// The working memory of an attempt. Each attempt computes all of it afresh.
template <class P>
struct alignas(128) Slot {
  int32_t w0[P::kK][kN];
  uint32_t z[P::kL][kN];  // gamma1 - z
  Transcript<P> transcript;
  uint8_t hints[CeilDiv(P::kHintBytes, 4) * 4];
};

// What a block of the signing kernel has to itself.
template <class P>
struct Workspace {
  uint64_t masks[kWarp][P::kL * P::kZBytes / 8];  // of each slot: gamma1 - y, packed
  Slot<P> slots[kWarp];
};

// What the blocks of the signing kernel count together.
struct alignas(8) Tally {
  uint32_t taken;  // messages; it starts at the blocks' first ones, and may pass the last
  uint32_t signatures;
  uint32_t attempts;
};

// The arguments of the kernels that sign and verify. All messages are of one parameter set.
struct Chunk {
  uint32_t messages;
  const uint64_t* words;
  const Input* inputs;
  uint8_t* signatures;  // end to end, in the order of the messages
  Tally* tally;
  uint8_t* verdicts;

  void* transcripts;  // null unless the signatures are verified

  // For signing, and otherwise 0.
  Seeds* seeds;
  void* workspaces;
  uint32_t block_messages;  // the most that a block works on at once
  uint32_t round_attempts;  // from that many to 32
};

}  // namespace sigmill::kernels
