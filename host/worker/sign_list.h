// A batch's items as a back end takes them, each with its rnd.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "host/queue/job.h"
#include "host/worker/random.h"
#include "mldsa/backend.h"
#include "mldsa/secret.h"

namespace sigmill {

// It keeps its capacity from batch to batch.
class SignList {
 public:
  // Lists the items in the batch's order. Their keys are left for the caller to fill in.
  Result<std::span<SignItem>> Fill(const Batch& batch) {
    Clear();
    size_t hedged = 0;
    for (const Slice& slice : batch) hedged += slice.signing().deterministic ? 0 : slice.count;
    if (rnd_.size() < hedged) SIGMILL_TRY(Restock(hedged));
    for (const Slice& slice : batch) {
      const bool deterministic = slice.signing().deterministic;
      uint8_t* signature = slice.signatures().data();
      for (const Message& message : slice.to_sign()) {
        const Seed& rnd = deterministic ? kDeterministicRnd : rnd_[rnd_.size() - ++taken_];
        items_.push_back({nullptr, message, rnd.data(), signature});
        signature += SignatureBytes(slice.job->algorithm);
      }
    }
    return std::span(items_);
  }

  // Wipes each rnd that an item had.
  void Clear() {
    Wipe(rnd_.data() + rnd_.size() - taken_, taken_ * kSeedBytes);
    rnd_.resize(rnd_.size() - std::exchange(taken_, 0));
    items_.clear();
  }

 private:
  // Even a small draw costs a tenth of a signature, so small batches share one. What is left over
  // is as secret as the generator's own state, which lies in the same memory.
  Result<> Restock(size_t least) {
    constexpr size_t kSmallestDraw = 32;
    rnd_.resize(std::max(least, kSmallestDraw));
    Result<> drawn = DrawRandom(rnd_.data(), rnd_.size() * kSeedBytes);
    if (!drawn.ok()) rnd_ = Seeds();
    return drawn;
  }

  using Seeds = std::vector<Seed, WipingAllocator<Seed>>;

  std::vector<SignItem> items_;
  Seeds rnd_;
  size_t taken_ = 0;  // the items have the last of those
};

}  // namespace sigmill
