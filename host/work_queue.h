// The engine's bounded queue, which also forms the batches and routes them.
//
// There is no timer. An idle worker takes what is there at once, so batches grow only while all
// workers are busy. A batch merges requests of one kind and parameter set, under any keys.
//
// Small requests have a lane of their own, so bulk work can neither crowd them out nor make them
// wait for more than one batch. When both lanes have work, they take turns.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <list>
#include <mutex>

#include "absl/status/statusor.h"
#include "host/lane.h"

namespace sigmill {

// What a worker takes at once.
struct Appetite {
  bool gpu;
  size_t least;  // items, if there are that many; above this, idle workers share
  size_t most;
  size_t most_beside_prompt;  // of bulk work, while small requests keep coming
  size_t most_slices;         // which bounds the keys that a batch holds
};

class WorkQueue {
 public:
  // Without CPU workers, the GPUs take everything.
  explicit WorkQueue(bool has_cpu_workers) : has_cpu_workers_(has_cpu_workers) {}

  // An eighth of each is for small requests.
  void SetLimits(QueueLimits limits);

  // If this fails, `done` is not called. An empty request is done at once. The batch
  // is empty, unless the caller has lent its thread and must now run it; only one does at a time.
  absl::StatusOr<Batch> Push(Request request, Done done, const Terms& terms);
  absl::Status CheckRoom(uint64_t caller, QueueLimits size);

  // Waits for a batch. Gives an empty one after Close, or once `leave` is set and Wake is called.
  Batch Take(const Appetite& appetite, const std::atomic<bool>& leave);
  void Wake();

  // Each batch that was taken ends in one of these two.
  void Finish(const Batch& batch, const absl::Status& status, std::string_view backend);
  void GiveBack(const Batch& batch);  // from a GPU that failed

  // A GPU takes work only when at least this many items are queued.
  void SetGpuMinBatch(size_t items);
  void GpuJoined();
  void GpuLeft();

  // Refuses new work, waits until all accepted work is done, and lets the workers go.
  void Close();

  [[nodiscard]] QueueLimits unanswered() const;
  [[nodiscard]] size_t idle_gpu_streams() const;

 private:
  struct Pool {
    std::condition_variable wake;
    size_t idle = 0;
  };

  Lane& LaneFor(size_t items, bool bulk);
  [[nodiscard]] bool HasWorkFor(bool gpu, const Lane& lane) const;
  [[nodiscard]] bool HasWorkFor(bool gpu) const;
  Batch TakeQueued(const Appetite& appetite, size_t sharers, Batch& unwanted);
  Batch TakeFailedOver(const Appetite& appetite);
  void Dispatch();
  void FailIfStranded(std::unique_lock<std::mutex> lock);

  const bool has_cpu_workers_;

  mutable std::mutex mutex_;
  Lane prompt_;
  Lane bulk_;
  bool prompt_has_turn_ = true;
  Clock::time_point prompt_expected_until_;
  std::list<Slice> failed_over_;  // for CPU workers only
  size_t open_jobs_ = 0;          // also those whose `done` is running
  size_t gpu_min_batch_ = 1;
  int gpus_ = 0;
  Pool cpu_pool_;
  Pool gpu_pool_;
  std::condition_variable drained_;
  bool closing_ = false;
};

}  // namespace sigmill
