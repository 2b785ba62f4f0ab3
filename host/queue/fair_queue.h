// One class of queued work, shared fairly between callers: both its room and its turns.
#pragma once

#include <cstddef>
#include <deque>
#include <list>
#include <unordered_map>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "host/options.h"
#include "host/queue/job.h"

namespace sigmill {

// Not thread-safe.
class FairQueue {
 public:
  void SetLimits(QueueLimits limits) { limits_ = limits; }

  // A caller may add to what it holds only while as much stays free. So one alone takes about half
  // of the room, n of them take 1 / (n + 1) each, and there is some left for the next.
  [[nodiscard]] absl::Status CheckRoom(uint64_t caller, QueueLimits size,
                                       Clock::time_point now) const;
  void Add(const std::shared_ptr<Job>& job);

  // When all of an admitted job's items have been answered.
  void Release(const Job& job);

  // Puts a slice that was taken at the front of its caller's work again.
  void Return(const Slice& slice);

  // Callers take turns, and each one's jobs go in order. A batch takes up to `room` items from the
  // caller whose turn it is, and what room is left from those after, under no more than `most_keys`
  // keys. Slices that nobody waits for
  // any more go to `unwanted`, with the reason in their job's outcome.
  Batch Take(size_t room, size_t most_keys, Clock::time_point now, Batch& unwanted);

  Batch TakeAll();

  [[nodiscard]] size_t queued_items() const { return queued_items_; }
  [[nodiscard]] QueueLimits limits() const { return limits_; }
  [[nodiscard]] QueueLimits held() const { return held_; }

 private:
  struct Account {
    QueueLimits held = {0, 0};  // by jobs that are admitted and not yet answered
    std::deque<Slice> queued;
  };

  [[nodiscard]] absl::Status Refusal(const Account& account, Clock::time_point now) const;

  QueueLimits limits_ = {0, 0};
  QueueLimits held_ = {0, 0};
  size_t queued_items_ = 0;
  std::unordered_map<uint64_t, Account> accounts_;
  std::list<Account*> turns_;              // those with queued work
  absl::flat_hash_set<const void*> keys_;  // of the batch that is being taken
};

}  // namespace sigmill
