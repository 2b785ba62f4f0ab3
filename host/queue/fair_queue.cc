#include "host/queue/fair_queue.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/cause.h"

namespace sigmill {
namespace {

using namespace std::chrono_literals;

// How many requests of other kinds, or under too many keys, a worker passes over while it fills a
// batch.
constexpr int kMaxSkipped = 64;

bool StillWanted(Job& job, Clock::time_point now) {
  if (now >= job.scheduling.deadline) {
    job.outcome.status.Update(absl::DeadlineExceededError("the deadline passed in the queue"));
  } else if (job.scheduling.cancelled && job.scheduling.cancelled()) {
    job.outcome.status.Update(absl::CancelledError("the caller has gone"));
  }
  return job.outcome.status.ok();
}

}  // namespace

absl::Status FairQueue::CheckRoom(uint64_t caller, QueueLimits size, Clock::time_point now) const {
  static const Account newcomer;
  const auto known = accounts_.find(caller);
  const Account& account = known != accounts_.end() ? known->second : newcomer;
  // An empty queue takes a request of any size, which could otherwise never get in.
  const bool fits =
      held_.items == 0 || (held_.items + size.items + account.held.items <= limits_.items &&
                           held_.bytes + size.bytes + account.held.bytes <= limits_.bytes);
  return fits ? absl::OkStatus() : Refusal(account, now);
}

void FairQueue::Add(const std::shared_ptr<Job>& job) {
  Account& account = accounts_[job->scheduling.caller];
  for (QueueLimits* held : {&held_, &account.held}) {
    held->items += job->items;
    held->bytes += job->bytes;
  }
  if (account.queued.empty()) turns_.push_back(&account);
  account.queued.push_back({job, 0, job->items});
  queued_items_ += job->items;
}

// The oldest job has waited about as long as the backlog will take. Half of that leaves the workers
// busy until the caller is back.
absl::Status FairQueue::Refusal(const Account& account, Clock::time_point now) const {
  const Account& oldest = account.queued.empty() && !turns_.empty() ? *turns_.front() : account;
  const auto waited = oldest.queued.empty() ? 0ns : now - oldest.queued.front().job->admitted;
  return Shed(Cause::kQueue,
              absl::StrCat("the queue is full, with ", held_.items, " items waiting"),
              std::clamp(std::chrono::ceil<std::chrono::milliseconds>(waited / 2), 10ms, 1000ms));
}

void FairQueue::Release(const Job& job) {
  Account& account = accounts_.at(job.scheduling.caller);
  for (QueueLimits* held : {&held_, &account.held}) {
    held->items -= job.items;
    held->bytes -= job.bytes;
  }
  if (account.held.items == 0) accounts_.erase(job.scheduling.caller);
}

void FairQueue::Return(const Slice& slice) {
  Account& account = accounts_.at(slice.job->scheduling.caller);
  if (account.queued.empty()) turns_.push_front(&account);
  account.queued.push_front(slice);
  queued_items_ += slice.count;
}

Batch FairQueue::Take(size_t room, size_t most_keys, Clock::time_point now, Batch& unwanted) {
  Batch batch;
  keys_.clear();
  const auto can_join = [&](const Job& job) {
    if (!batch.empty()) {
      const Job& last = *batch.back().job;
      if (job.algorithm != last.algorithm || job.signs() != last.signs()) return false;
      if (job.key == last.key) return true;
    }
    if (keys_.size() == most_keys) return keys_.contains(job.key);
    keys_.insert(job.key);
    return true;
  };

  int skipped = 0;
  const auto open = [&] { return room > 0 && skipped < kMaxSkipped; };
  std::list<Account*> served;
  for (auto turn = turns_.begin(); turn != turns_.end() && open();) {
    std::deque<Slice>& queued = (*turn)->queued;
    const size_t slices_before = batch.size();
    auto slice = queued.begin();
    for (; slice != queued.end() && open(); ++slice) {
      Job& job = *slice->job;
      if (!StillWanted(job, now)) {
        queued_items_ -= slice->count;
        unwanted.push_back(std::move(*slice));
      } else if (can_join(job)) {
        batch.push_back(slice->count <= room ? std::move(*slice) : slice->TakeFront(room));
        room -= batch.back().count;
        queued_items_ -= batch.back().count;
        if (!job.started) job.started = now;
      } else {
        ++skipped;
      }
    }
    // Those that stay close up, towards the ones that were not looked at.
    const auto moved = [](const Slice& looked_at) { return looked_at.job == nullptr; };
    queued.erase(queued.begin(),
                 std::remove_if(std::make_reverse_iterator(slice), queued.rend(), moved).base());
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

Batch FairQueue::TakeAll() {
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
