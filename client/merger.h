// Merges single calls into batches, with no timer.
//
// Calls under the same key, version and mode stand in one queue. A queue has a few slots, and a
// call leaves at once if one is free. Otherwise it leaves, with all that have joined it, when a
// reply comes. So batches grow only as fast as calls come, and a lone call never waits.
#pragma once

#include <grpcpp/completion_queue.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>
#include <vector>

#include "client/client.h"
#include "client/connection.h"

namespace sigmill::client {

class Merger {
 public:
  static constexpr size_t kSlots = 4;
  static constexpr size_t kSlotsWhenFull = 32;  // a full batch gains nothing by waiting
  static constexpr size_t kBatchBytes = size_t{256} << 10;
  static constexpr size_t kMostHeldBytes = size_t{256} << 20;

  explicit Merger(Connection& connection) : connection_(connection) {}
  ~Merger();

  void Sign(const SingleCall& call, SingleCall::Done done);
  void AwaitCalls();

  // For a caller that will wait anyway. Unless this gives null, the call has nothing to merge with,
  // and is quicker on the caller's own thread. The result holds its slot.
  std::shared_ptr<void> TrySlot(const SingleCall& call);

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;
  struct Call;
  struct Batch;
  using Calls = std::deque<std::shared_ptr<Call>>;
  struct Queue {
    Calls waiting;
    size_t taken_slots = 0;
  };
  using Queues =
      std::map<std::tuple<std::string, uint32_t, bool, std::optional<std::string>>, Queue>;

  Queues::iterator QueueOf(const SingleCall& call);
  void Dispatch(Queues::iterator queue, Lock lock);
  void FreeSlot(Queues::iterator queue);
  void Send(const std::shared_ptr<Batch>& batch);

  // On its own thread.
  void RunEvents();
  void OnReply(Batch& batch);
  void Retry(Batch& batch, const absl::Status& failure);
  void RetryAt(Queues::iterator queue, Calls calls, std::chrono::system_clock::time_point until);
  void Finish(Call& call, absl::StatusOr<Signed> result);

  Connection& connection_;
  std::atomic<size_t> held_bytes_ = 0;
  grpc::CompletionQueue events_;

  std::mutex mutex_;
  std::condition_variable emptied_;
  size_t unanswered_ = 0;
  Queues queues_;             // each has a slot taken
  std::thread event_thread_;  // from the first call that does not go alone
};

}  // namespace sigmill::client
