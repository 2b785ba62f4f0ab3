#include "host/worker/runner.h"

namespace sigmill {

template <class Prepared, class Key>
Result<const Prepared*> Runner::Hold(const Key& key) {
  // The cache has a lock, and a batch of single calls names the same key again and again.
  const std::pair<const void*, bool> wanted = {&key, std::is_same_v<Prepared, SigningKey>};
  if (held_.empty() || wanted != last_held_) {
    auto prepared = keys_.Get(worker_, key);
    SIGMILL_TRY(prepared);
    held_.push_back(*std::move(prepared));
    last_held_ = wanted;
  }
  return static_cast<const Prepared*>(held_.back().get());
}

Result<> Runner::Run(const Batch& batch) {
  Result<> result = batch[0].job->signs() ? Sign(batch) : Verify(batch);
  to_sign_.Clear();
  verifiers_.clear();
  to_verify_.clear();
  held_.clear();
  return result;
}

Result<> Runner::Sign(const Batch& batch) {
  Result<std::span<SignItem>> items = to_sign_.Fill(batch);
  SIGMILL_TRY(items);
  auto item = items->begin();
  for (const Slice& slice : batch) {
    auto key = Hold<SigningKey>(*slice.signing().key);
    SIGMILL_TRY(key);
    for (const auto end = item + static_cast<ptrdiff_t>(slice.count); item != end; ++item) {
      item->key = *key;
    }
  }
  for (const Slice& slice : batch) {
    if (!verifies_) break;
    auto key = Hold<VerifyingKey>(slice.signing().key->public_key);
    SIGMILL_TRY(key);
    verifiers_.insert(verifiers_.end(), slice.count, *key);
  }
  Checks checks = {verifiers_};
  if (sample_ != nullptr) checks.meanwhile = [&] { sample_->Draw(batch, *items); };
  SIGMILL_TRY(worker_.Sign(batch[0].job->algorithm, *items, checks));
  return sample_ != nullptr ? sample_->Compare() : Result<>();
}

Result<> Runner::Verify(const Batch& batch) {
  for (const Slice& slice : batch) {
    auto key = Hold<VerifyingKey>(*slice.verifying().key);
    SIGMILL_TRY(key);
    for (const auto& item : slice.to_verify()) {
      to_verify_.push_back({*key, item.message, item.signature});
    }
  }
  SIGMILL_TRY(worker_.Verify(batch[0].job->algorithm, to_verify_));
  auto answer = to_verify_.begin();
  for (const Slice& slice : batch) {
    for (auto& item : slice.to_verify()) item.valid = answer++->valid;
  }
  return {};
}

}  // namespace sigmill
