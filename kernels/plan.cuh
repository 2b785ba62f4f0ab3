// Which attempts a block makes in its next round. It takes new messages from the chunk as its own
// are signed. Slots that no message wants go to speculation: attempts at the same messages, for the
// next values of kappa. The lowest accepted kappa wins, so no plan changes a signature.
#pragma once

#include <cstdint>

#include "kernels/instructions.cuh"

namespace sigmill::kernels {

// kappa is number * l. A slot's y follows from these two alone, so none can serve two messages.
struct alignas(8) Attempt {
  uint32_t message;
  uint32_t number;
};

// In shared memory. Of n messages, the i-th has slots i, i + n and so on, with rising kappa.
class alignas(16) Plan {
 public:
  // One warp calls these two, while the others wait.
  SIGMILL_DEVICE void Start(const Chunk& chunk) {
    Fill(chunk, 0, blockIdx.x * chunk.block_messages);
  }

  SIGMILL_DEVICE void Advance(const Chunk& chunk) {
    const uint32_t lane = LaneHere();
    const uint32_t own = slots[lane];
    const bool is_signed = (own & Accepted()) != 0;
    const Attempt next = {attempts[lane].message, attempts[lane].number + __popc(own)};
    const bool stays = own != 0 && !is_signed && next.number < kMaxAttempts;
    const uint32_t staying = __ballot_sync(kFullWarp, stays);
    const uint32_t signatures = __popc(__ballot_sync(kFullWarp, is_signed));
    uint32_t first = 0;
    if (lane == 0) {
      first = atomicAdd(&chunk.tally->taken, chunk.block_messages - __popc(staying));
      atomicAdd(&chunk.tally->signatures, signatures);
      atomicAdd(&chunk.tally->attempts, chunk.round_attempts);
    }
    __syncwarp();
    if (stays) attempts[__popc(staying & ((1U << lane) - 1))] = next;
    Fill(chunk, __popc(staying), __shfl_sync(kFullWarp, first, 0));
  }

  // After a round, for a whole warp: a bit for each slot. Those past the round's width mean
  // nothing.
  SIGMILL_DEVICE uint32_t Accepted() const {
    const uint32_t lane = LaneHere();
    return __ballot_sync(kFullWarp, rejected[lane] == 0 && attempts[lane].number < kMaxAttempts);
  }

  Attempt attempts[kWarp];   // by slot
  uint32_t rejected[kWarp];  // by slot
  uint32_t slots[kWarp];     // by message: a bit for each of its slots; 0 past the last message

 private:
  // The first `staying` slots have their messages. The next get the chunk's, from `first` on.
  SIGMILL_DEVICE void Fill(const Chunk& chunk, uint32_t staying, uint32_t first) {
    const uint32_t lane = LaneHere();
    const uint32_t held =
        min(chunk.block_messages, staying + chunk.messages - min(first, chunk.messages));
    if (lane >= staying) attempts[lane] = {first + lane - staying, 0};
    __syncwarp();
    uint32_t own = 0;
    if (lane < held) {
      Attempt attempt = attempts[lane];
      SIGMILL_NO_UNROLL
      for (uint32_t slot = lane; slot < chunk.round_attempts; slot += held, ++attempt.number) {
        attempts[slot] = attempt;
        own |= 1U << slot;
      }
    }
    slots[lane] = own;
  }
};

}  // namespace sigmill::kernels
