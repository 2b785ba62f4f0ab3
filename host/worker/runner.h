// Runs whole batches on one worker: finds the prepared keys, signs or verifies, and checks.
#pragma once

#include <memory>
#include <vector>

#include "host/gpu/sample_check.h"
#include "host/queue/job.h"
#include "host/worker/key_cache.h"
#include "host/worker/sign_list.h"
#include "mldsa/backend.h"

namespace sigmill {

// After an error, nothing that the batch's buffers hold may be released.
class Runner {
 public:
  // With `verifies`, each new signature is verified.
  Runner(Worker& worker, KeyCache& keys, bool verifies, SampleCheck* sample = nullptr)
      : worker_(worker), keys_(keys), verifies_(verifies), sample_(sample) {}

  Result<> Run(const Batch& batch);

 private:
  Result<> Sign(const Batch& batch);
  Result<> Verify(const Batch& batch);

  // The prepared key, held until the batch ends.
  template <class Prepared, class Key>
  Result<const Prepared*> Hold(const Key& key);

  Worker& worker_;
  KeyCache& keys_;
  const bool verifies_;
  SampleCheck* const sample_;

  std::pair<const void*, bool> last_held_;  // the key, and whether it is for signing

  // These keep their capacity from batch to batch.
  std::vector<std::shared_ptr<const PreparedKey>> held_;
  SignList to_sign_;
  std::vector<const VerifyingKey*> verifiers_;
  std::vector<VerifyItem> to_verify_;
};

}  // namespace sigmill
