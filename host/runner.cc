#include "host/runner.h"

#include <openssl/rand.h>

#include <algorithm>
#include <optional>

namespace sigmill {
namespace {

// A GPU batch has one sample, and one more for each this many items.
constexpr size_t kItemsPerSample = 2048;

constexpr Seed kDeterministicRnd{};

Result<> DrawRandom(void* data, size_t size) {
  if (size == 0 || RAND_priv_bytes(static_cast<uint8_t*>(data), static_cast<int>(size)) == 1) {
    return {};
  }
  return Error{"the random number generator failed"};
}

const SignRequest& Signing(const Slice& slice) { return std::get<SignRequest>(slice.job->request); }

}  // namespace

Result<> SampleCheck::Sign(const Batch& batch, std::span<const SignItem> items) {
  const Algorithm algorithm = batch[0].job->algorithm;
  const size_t size = SignatureBytes(algorithm);
  chosen_.resize(1 + items.size() / kItemsPerSample);
  signatures_.resize(chosen_.size() * size);
  SIGMILL_TRY(DrawRandom(chosen_.data(), chosen_.size() * sizeof chosen_[0]));

  std::vector<std::shared_ptr<const SigningKey>> keys;
  std::vector<SignItem> again;
  for (size_t& index : chosen_) {
    index %= items.size();
    auto slice = batch.begin();
    for (size_t before = slice->count; before <= index; before += slice->count) ++slice;
    auto key = cpu_keys_.Get(*cpu_, *Signing(*slice).key);
    SIGMILL_TRY(key);
    keys.push_back(*key);
    again.push_back(
        {key->get(), items[index].message, items[index].rnd, &signatures_[again.size() * size]});
  }
  return cpu_->Sign(algorithm, again);
}

bool SampleCheck::Matches(std::span<const SignItem> items) const {
  const size_t size = signatures_.size() / chosen_.size();
  for (size_t i = 0; i < chosen_.size(); ++i) {
    const Bytes expected = Bytes(signatures_).subspan(i * size, size);
    if (!std::ranges::equal(expected, Bytes(items[chosen_[i]].signature, size))) return false;
  }
  return true;
}

Runner::Runner(std::unique_ptr<Worker> worker, KeyCache& keys, VerifyAfterSign verify,
               std::atomic<uint64_t>& wrong_results)
    : worker_(std::move(worker)), keys_(keys), verify_(verify), wrong_results_(wrong_results) {}

Runner::Runner(std::unique_ptr<cuda::GpuWorker> worker, KeyCache& keys, VerifyAfterSign verify,
               std::atomic<uint64_t>& wrong_results, std::unique_ptr<SampleCheck> sample)
    : gpu_(worker.get()),
      worker_(std::move(worker)),
      keys_(keys),
      verify_(verify),
      wrong_results_(wrong_results),
      sample_(std::move(sample)) {}

template <class Prepared, class Key>
Result<const Prepared*> Runner::Hold(const Key& key) {
  auto prepared = keys_.Get(*worker_, key);
  SIGMILL_TRY(prepared);
  held_.push_back(*prepared);
  return prepared->get();
}

Result<> Runner::Run(const Batch& batch) {
  const bool signing = std::holds_alternative<SignRequest>(batch[0].job->request);
  Result<> result = signing ? Sign(batch) : Verify(batch);
  Wipe(rnd_.data(), rnd_.size());
  rnd_.clear();
  to_sign_.clear();
  to_verify_.clear();
  held_.clear();
  return result;
}

Result<> Runner::Sign(const Batch& batch) {
  size_t hedged = 0;
  for (const Slice& slice : batch) hedged += Signing(slice).deterministic ? 0 : slice.count;
  rnd_.resize(hedged * kSeedBytes);
  SIGMILL_TRY(DrawRandom(rnd_.data(), rnd_.size()));

  for (const Slice& slice : batch) {
    const SignRequest& request = Signing(slice);
    auto key = Hold<SigningKey>(*request.key);
    SIGMILL_TRY(key);
    for (const SignRequest::Item& item : request.items.subspan(slice.first, slice.count)) {
      const uint8_t* rnd =
          request.deterministic ? kDeterministicRnd.data() : &rnd_[--hedged * kSeedBytes];
      to_sign_.push_back({*key, item.message, rnd, item.signature});
    }
  }
  SIGMILL_TRY(gpu_ != nullptr ? SignAndSample(batch)
                              : worker_->Sign(batch[0].job->algorithm, to_sign_));
  return VerifySigned(batch);
}

Result<> Runner::SignAndSample(const Batch& batch) {
  std::optional<Result<>> sampled;
  gpu_->meanwhile = [&] {
    if (!sampled) sampled = sample_->Sign(batch, to_sign_);
  };
  const Result<> result = gpu_->Sign(batch[0].job->algorithm, to_sign_);
  gpu_->meanwhile = nullptr;
  SIGMILL_TRY(result);
  SIGMILL_TRY(sampled.value_or(Error{"no sample was signed"}));
  if (sample_->Matches(to_sign_)) return {};
  ++wrong_results_;
  return Error{"a sampled signature differs from the CPU's"};
}

Result<> Runner::VerifySigned(const Batch& batch) {
  const Algorithm algorithm = batch[0].job->algorithm;
  for (const Slice& slice : batch) {
    const SignRequest& request = Signing(slice);
    if (verify_ == VerifyAfterSign::kNever) continue;
    if (verify_ == VerifyAfterSign::kIfDeterministic && !request.deterministic) continue;
    auto key = Hold<VerifyingKey>(request.key->public_key);
    SIGMILL_TRY(key);
    for (const SignRequest::Item& item : request.items.subspan(slice.first, slice.count)) {
      to_verify_.push_back({*key, item.message, {item.signature, SignatureBytes(algorithm)}});
    }
  }
  SIGMILL_TRY(worker_->Verify(algorithm, to_verify_));
  if (std::ranges::all_of(to_verify_, &VerifyItem::valid)) return {};
  ++wrong_results_;
  return Error{"a new signature does not verify"};
}

Result<> Runner::Verify(const Batch& batch) {
  const auto items_of = [](const Slice& slice) {
    return std::get<VerifyRequest>(slice.job->request).items.subspan(slice.first, slice.count);
  };
  for (const Slice& slice : batch) {
    auto key = Hold<VerifyingKey>(*std::get<VerifyRequest>(slice.job->request).key);
    SIGMILL_TRY(key);
    for (const auto& item : items_of(slice)) {
      to_verify_.push_back({*key, item.message, item.signature});
    }
  }
  SIGMILL_TRY(worker_->Verify(batch[0].job->algorithm, to_verify_));
  auto answer = to_verify_.begin();
  for (const Slice& slice : batch) {
    for (auto& item : items_of(slice)) item.valid = answer++->valid;
  }
  return {};
}

}  // namespace sigmill
