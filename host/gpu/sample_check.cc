#include "host/gpu/sample_check.h"

#include <algorithm>
#include <ctime>

#include "host/worker/random.h"

namespace sigmill {
namespace {

// A busy machine's waits must not count, or it would hardly sample at all.
Clock::duration ThreadTime() {
  timespec now = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

bool SampleBudget::Allows(Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  paid_until_ = std::max(paid_until_, now - std::chrono::seconds(1));
  return paid_until_ <= now;
}

void SampleBudget::Charge(Clock::duration cost) {
  const std::lock_guard lock(mutex_);
  paid_until_ += 50 * cost;
}

void SampleCheck::Draw(const Batch& batch, std::span<const SignItem> items) {
  if (!budget_.Allows(Clock::now())) return;
  const Clock::duration before = ThreadTime();
  drawn_ = Sign(batch, items);
  budget_.Charge(ThreadTime() - before);
}

Result<> SampleCheck::Sign(const Batch& batch, std::span<const SignItem> items) {
  Result<size_t> index = RandomBelow(items.size());
  SIGMILL_TRY(index);
  auto slice = batch.begin();
  for (size_t end = slice->count; end <= *index;) end += (++slice)->count;
  const KeyPair& key = *slice->signing().key;
  auto prepared = cpu_keys_.Get(*cpu_, key);
  SIGMILL_TRY(prepared);

  expected_.resize(SignatureBytes(key.algorithm()));
  found_ = items[*index].signature;
  const SignItem item = {prepared->get(), items[*index].message, items[*index].rnd,
                         expected_.data()};
  return cpu_->Sign(key.algorithm(), {&item, 1});
}

Result<> SampleCheck::Compare() {
  const SecretBytes expected = std::exchange(expected_, {});
  SIGMILL_TRY(drawn_);
  if (std::equal(expected.begin(), expected.end(), found_)) return {};
  return Error{.message = "a sampled signature differs from the CPU's", .wrong_result = true};
}

}  // namespace sigmill
