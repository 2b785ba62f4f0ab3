// The memory that the host and the kernels share, and the kernels' arguments.
#pragma once

#include <bit>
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

// A word of the DPSTPM tables holds one coefficient of several secret rows, each in a field with
// room for the sum of three. The rows are those of s2 and then of s1, as Reject checks them.
template <class P>
inline constexpr int kSecretBits = std::bit_width(unsigned{3 * 2 * P::kEta});
template <class P>
inline constexpr int kRowsPerGroup = 32 / kSecretBits<P>;
template <class P>
inline constexpr int kSecretGroups = CeilDiv(P::kK + P::kL, kRowsPerGroup<P>);

template <class P>
struct alignas(128) DeviceKey {
  NttPoly a_hat[P::kK][P::kL];             // negated; see UnpackNegated
  NttPoly t_hat[P::kK];                    // t0 for signing, -t1 * 2^d for verifying
  uint32_t secrets[kSecretGroups<P>][kN];  // fields of eta - s; for signing
  uint64_t key[kSeedWords];                // K; for signing
};

// The arguments of the offline kernels.
struct KeyJob {
  const uint32_t* encoded;  // sk or pk
  void* key;                // a DeviceKey
  bool is_private;
};

// One message, as the host sends it.
struct alignas(16) Input {
  uint64_t rnd[kSeedWords];
  const void* key;      // a DeviceKey
  uint32_t first_word;  // in Batch::words
  uint32_t blocks;      // of tr | M', padded for SHAKE256; or 0 if the words are mu itself
};

struct alignas(16) Seeds {
  uint64_t mu[kWideSeedWords];
  uint64_t rho_2[kWideSeedWords];
};

// The attempt `number` at `message`, which has kappa = number * l.
struct alignas(8) Attempt {
  uint32_t message;
  uint32_t number;
};

// Where a batch stands. Schedule writes one for each round, and Retire adds its outcome.
struct Progress {
  uint32_t started;   // messages that have had an attempt
  uint32_t jobs;      // messages in this round
  uint32_t width;     // attempts for each, in neighbouring slots
  uint32_t waiting;   // messages that this round left in the queue
  uint32_t finished;  // messages signed, in all rounds
};

// The working memory of one attempt, or of one verification.
template <class P>
struct alignas(128) Slot {
  int32_t w0[P::kK][kN];  // later w0 - c*s2
  uint32_t z[P::kL][kN];  // gamma1 - z
  uint8_t w1[P::kK][P::kW1Bytes];
  uint16_t offsets[64];  // c, as the SparseOffset of each term
  uint64_t c_tilde[P::kCTildeBytes / 8];
  uint8_t hints[CeilDiv(P::kHintBytes, 4) * 4];
  uint32_t accepted;
};

// Signatures lie on the device at this stride, so that their words are aligned.
SIGMILL_INLINE constexpr size_t SignatureStride(size_t bytes) {
  return CeilDiv<size_t>(bytes, 32) * 32;
}

// How a round spends its slots.
struct Policy {
  uint32_t slots;
  uint32_t speculate_to;  // with fewer messages left, try later kappa up to this many attempts
  uint32_t max_width;     // but no more than this many for one message; at most kWarp

  SIGMILL_INLINE constexpr uint32_t Width(uint32_t jobs) const {
    if (jobs == 0 || jobs >= speculate_to) return 1;
    return speculate_to / jobs < max_width ? speculate_to / jobs : max_width;
  }
};

// The arguments of the online kernels.
struct Batch {
  uint32_t count;  // of messages
  bool signing;
  Policy policy;
  const Input* inputs;
  const uint64_t* words;
  Seeds* seeds;
  const Progress* previous;
  Progress* progress;
  Attempt* queue;     // the next attempt of each waiting message
  Attempt* attempts;  // by slot
  uint64_t* masks;    // by slot and row: gamma1 - y, packed
  void* slots;        // of type Slot
  uint8_t* signatures;
  uint8_t* valid;  // by message, when verifying
};

}  // namespace sigmill::kernels
