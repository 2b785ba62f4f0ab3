// Fills the slots for a round: a thread for each slot.
//
// Waiting messages come first, and new ones take the room that signed ones left. When few remain,
// each gets several slots, for consecutive values of kappa. A slot is nothing but its Attempt: all
// else in it is computed afresh from that each round, so no y can serve two messages.
#pragma once

#include "kernels/device.cuh"

namespace sigmill::kernels {

static __global__ void __launch_bounds__(kBlock) Schedule(Batch batch) {
  const uint32_t started = batch.previous->started;
  const uint32_t waiting = batch.previous->waiting;
  const uint32_t fresh = min(batch.count - started, batch.policy.slots - waiting);
  const uint32_t jobs = waiting + fresh;
  const uint32_t width = batch.policy.Width(jobs);

  const uint32_t slot = ThreadIndex();
  if (slot == 0) *batch.progress = {started + fresh, jobs, width, 0, batch.previous->finished};
  const uint32_t job = slot / width;
  if (job >= jobs) return;
  CountTrip<1>();
  Attempt attempt = job < waiting ? batch.queue[job] : Attempt{started + job - waiting, 0};
  attempt.number += slot - job * width;
  batch.attempts[slot] = attempt;
}

inline Kernel<Batch> ScheduleKernel() { return {"Schedule", Schedule, 1, kBlock, 0}; }

}  // namespace sigmill::kernels
