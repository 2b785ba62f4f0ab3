#include "host/lane.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/retry.h"
#include "base/status.h"

namespace sigmill {
namespace {

using namespace std::chrono_literals;

// How many requests of other kinds a worker passes over while it fills a batch.
constexpr int kMaxSkipped = 64;

bool CanJoin(const Batch& batch, const Job& job) {
  return batch.empty() || (job.algorithm == batch[0].job->algorithm &&
                           job.request.index() == batch[0].job->request.index());
}

bool StillWanted(Job& job, Clock::time_point now) {
  if (now >= job.terms.deadline) {
    job.outcome.status.Update(absl::DeadlineExceededError("the deadline passed in the queue"));
  } else if (job.terms.cancelled && job.terms.cancelled()) {
    job.outcome.status.Update(absl::CancelledError("the caller has gone"));
  }
  return job.outcome.status.ok();
}

}  // namespace

absl::Status Lane::CheckRoom(uint64_t caller, QueueLimits size, Clock::time_point now) const {
  static const Account newcomer;
  const auto known = accounts_.find(caller);
  const Account& account = known != accounts_.end() ? known->second : newcomer;
  // An empty lane takes a request of any size, which could otherwise never get in.
  const bool fits =
      held_.items == 0 || (held_.items + size.items + account.held.items <= limits_.items &&
                           held_.bytes + size.bytes + account.held.bytes <= limits_.bytes);
  return fits ? absl::OkStatus() : Refusal(account, now);
}

absl::Status Lane::Admit(const std::shared_ptr<Job>& job) {
  SIGMILL_RETURN_IF_ERROR(CheckRoom(job->terms.caller, {job->items, job->bytes}, job->admitted));
  Account& account = accounts_[job->terms.caller];
  for (QueueLimits* held : {&held_, &account.held}) {
    held->items += job->items;
    held->bytes += job->bytes;
  }
  if (account.queued.empty()) turns_.push_back(&account);
  account.queued.push_back({job, 0, job->items});
  queued_items_ += job->items;
  return absl::OkStatus();
}

// The oldest job has waited about as long as the backlog will take. Half of that leaves the workers
// busy until the caller is back.
absl::Status Lane::Refusal(const Account& account, Clock::time_point now) const {
  const Account& oldest = account.queued.empty() && !turns_.empty() ? *turns_.front() : account;
  const auto waited = oldest.queued.empty() ? 0ns : now - oldest.queued.front().job->admitted;
  return Shed(absl::StrCat("the queue is full, with ", held_.items, " items waiting"),
              std::clamp(std::chrono::ceil<std::chrono::milliseconds>(waited / 2), 10ms, 1000ms));
}

void Lane::Release(const Job& job) {
  Account& account = accounts_.at(job.terms.caller);
  for (QueueLimits* held : {&held_, &account.held}) {
    held->items -= job.items;
    held->bytes -= job.bytes;
  }
  if (account.held.items == 0) accounts_.erase(job.terms.caller);
}

void Lane::Return(const Slice& slice) {
  Account& account = accounts_.at(slice.job->terms.caller);
  if (account.queued.empty()) turns_.push_front(&account);
  account.queued.push_front(slice);
  queued_items_ += slice.count;
}

Batch Lane::Take(size_t room, size_t most_slices, Clock::time_point now, Batch& unwanted) {
  Batch batch;
  int skipped = 0;
  const auto open = [&] { return room > 0 && batch.size() < most_slices && skipped < kMaxSkipped; };
  std::list<Account*> served;
  for (auto turn = turns_.begin(); turn != turns_.end() && open();) {
    std::list<Slice>& queued = (*turn)->queued;
    const size_t slices_before = batch.size();
    for (auto slice = queued.begin(); slice != queued.end() && open();) {
      size_t count = slice->count;
      if (!StillWanted(*slice->job, now)) {
        unwanted.push_back(*slice);
      } else if (CanJoin(batch, *slice->job)) {
        count = std::min(room, count);
        room -= count;
        batch.push_back({slice->job, slice->first, count});
        if (!slice->job->started) slice->job->started = now;
      } else {
        ++slice, ++skipped;
        continue;
      }
      queued_items_ -= count;
      slice->first += count;
      slice->count -= count;
      if (slice->count == 0) slice = queued.erase(slice);
    }
    if (queued.empty()) {
      turn = turns_.erase(turn);
    } else if (slices_before == 0) {
      served.splice(served.end(), turns_, turn++);  // those who only filled up keep their place
    } else {
      ++turn;
    }
  }
  turns_.splice(turns_.end(), served);
  return batch;
}

Batch Lane::TakeAll() {
  Batch all;
  for (Account* account : turns_) {
    all.insert(all.end(), account->queued.begin(), account->queued.end());
    account->queued.clear();
  }
  turns_.clear();
  queued_items_ = 0;
  return all;
}

}  // namespace sigmill
