// Runs batches on one worker: finds the prepared keys, draws rnd, and checks what comes back.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "host/cuda/gpu.h"
#include "host/job.h"
#include "host/key_cache.h"
#include "mldsa/backend.h"
#include "mldsa/secret.h"

namespace sigmill {

enum class VerifyAfterSign : uint8_t { kNever, kIfDeterministic, kAlways };

// Signs a random sample of a GPU's batch again on the CPU, with the same rnd. Verifying would pass
// a y that served two messages, which gives the key away; comparing the bytes does not.
class SampleCheck {
 public:
  SampleCheck(std::unique_ptr<Worker> cpu, KeyCache& cpu_keys)
      : cpu_(std::move(cpu)), cpu_keys_(cpu_keys) {}

  // `items` are the batch's items in order.
  Result<> Sign(const Batch& batch, std::span<const SignItem> items);
  [[nodiscard]] bool Matches(std::span<const SignItem> items) const;

 private:
  std::unique_ptr<Worker> cpu_;
  KeyCache& cpu_keys_;
  std::vector<size_t> chosen_;
  std::vector<uint8_t> signatures_;
};

class Runner {
 public:
  // `wrong_results` counts the batches that a check has stopped.
  Runner(std::unique_ptr<Worker> worker, KeyCache& keys, VerifyAfterSign verify,
         std::atomic<uint64_t>& wrong_results);
  Runner(std::unique_ptr<cuda::GpuWorker> worker, KeyCache& keys, VerifyAfterSign verify,
         std::atomic<uint64_t>& wrong_results, std::unique_ptr<SampleCheck> sample);

  // After an error, nothing that the batch's buffers hold may be released.
  Result<> Run(const Batch& batch);

 private:
  Result<> Sign(const Batch& batch);
  Result<> SignAndSample(const Batch& batch);
  Result<> VerifySigned(const Batch& batch);
  Result<> Verify(const Batch& batch);

  // The prepared key, held until the batch ends.
  template <class Prepared, class Key>
  Result<const Prepared*> Hold(const Key& key);

  cuda::GpuWorker* gpu_ = nullptr;  // the same as worker_, if that is one
  std::unique_ptr<Worker> worker_;
  KeyCache& keys_;
  const VerifyAfterSign verify_;
  std::atomic<uint64_t>& wrong_results_;
  std::unique_ptr<SampleCheck> sample_;

  // These keep their capacity from batch to batch.
  std::vector<std::shared_ptr<const PreparedKey>> held_;
  std::vector<SignItem> to_sign_;
  std::vector<VerifyItem> to_verify_;
  SecretBytes rnd_;
};

}  // namespace sigmill
