// Signs a random item of a GPU's batch again on the CPU, with the same rnd. Verifying would pass a
// y that served two messages, which gives the key away; comparing the bytes does not.
#pragma once

#include <memory>
#include <mutex>
#include <span>

#include "host/queue/job.h"
#include "host/worker/key_cache.h"

namespace sigmill {

// Keeps a GPU's samples to 2% of a core. A light load has one in every batch.
class SampleBudget {
 public:
  // Whether a sample is affordable. What is saved up pays for 20 ms of them at most.
  bool Allows(Clock::time_point now);
  void Charge(Clock::duration cost);

 private:
  std::mutex mutex_;
  Clock::time_point paid_until_;
};

// For one stream.
class SampleCheck {
 public:
  SampleCheck(std::unique_ptr<Worker> cpu, KeyCache& cpu_keys, SampleBudget& budget)
      : cpu_(std::move(cpu)), cpu_keys_(cpu_keys), budget_(budget) {}

  // While the GPU signs the batch's items, and then after it has.
  void Draw(const Batch& batch, std::span<const SignItem> items);
  Result<> Compare();

 private:
  Result<> Sign(const Batch& batch, std::span<const SignItem> items);

  const std::unique_ptr<Worker> cpu_;
  KeyCache& cpu_keys_;
  SampleBudget& budget_;
  Result<> drawn_;
  SecretBytes expected_;  // empty if there is no sample
  const uint8_t* found_ = nullptr;
};

}  // namespace sigmill
