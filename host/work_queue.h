// The engine's bounded queue, which also forms the batches and routes them.
//
// There is no timer. An idle worker takes what is there at once, so batches grow only while all
// workers are busy. A batch merges requests of one kind and parameter set, under any keys. A
// request that is too large for one batch goes to the back with what is left, so others get their
// turn.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "host/options.h"
#include "host/request.h"

namespace sigmill {

struct Job {
  Request request;
  Done done;
  Algorithm algorithm;
  size_t items;
  size_t bytes;

  // Guarded by the queue.
  size_t unanswered;
  Outcome outcome;
};

// Some of a job's items.
struct Slice {
  std::shared_ptr<Job> job;
  size_t first;
  size_t count;
};

// Never empty, and all of one kind and parameter set.
using Batch = std::vector<Slice>;

// What a worker takes at once.
struct Appetite {
  bool gpu;
  size_t least;  // items, if there are that many; above this, idle workers share
  size_t most;
  size_t most_slices;  // which bounds the keys that a batch holds
};

class WorkQueue {
 public:
  // Without CPU workers, the GPUs take everything.
  WorkQueue(QueueLimits limits, bool has_cpu_workers)
      : limits_(limits), has_cpu_workers_(has_cpu_workers) {}

  // If this fails, `done` is not called. An empty request is done at once.
  absl::Status Push(Request request, Done done);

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

  [[nodiscard]] size_t unanswered_items() const;
  [[nodiscard]] size_t idle_gpu_streams() const;

 private:
  struct Pool {
    std::condition_variable wake;
    size_t idle = 0;
  };

  [[nodiscard]] bool HasWorkFor(bool gpu) const;
  void Dispatch();
  void FailIfStranded(std::unique_lock<std::mutex> lock);

  const QueueLimits limits_;
  const bool has_cpu_workers_;

  mutable std::mutex mutex_;
  std::list<Slice> queued_;
  std::list<Slice> failed_over_;  // for CPU workers only
  size_t queued_items_ = 0;       // in queued_
  size_t admitted_items_ = 0;     // of the jobs that are not done
  size_t admitted_bytes_ = 0;
  size_t open_jobs_ = 0;  // also those whose `done` is running
  size_t gpu_min_batch_ = 1;
  int gpus_ = 0;
  Pool cpu_pool_;
  Pool gpu_pool_;
  std::condition_variable drained_;
  bool closing_ = false;
};

}  // namespace sigmill
