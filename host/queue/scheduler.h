// Queues the engine's work within its bounds, forms the batches, and routes them to workers.
//
// There is no timer. An idle worker takes what is there at once, so batches grow only while all
// workers are busy. A batch merges requests of one kind and parameter set, under any keys.
//
// Small requests have a queue of their own, so bulk work can neither crowd them out nor make them
// wait for more than one batch. When both queues have work, they take turns.
//
// While their queue has plenty of room, small requests take no lock. They go on a list, and the one
// thread that found it empty moves all that have gathered there into the queue.
//
// A core that feeds a GPU, or receives its requests, is worth many that sign. So while a GPU is at
// work, few CPU workers run, and they leave to it whatever it will soon come back for.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <mutex>

#include "absl/status/statusor.h"
#include "base/lock_free_list.h"
#include "host/queue/buffer_pool.h"
#include "host/queue/fair_queue.h"

namespace sigmill {

// What a worker takes at once.
struct BatchLimits {
  bool gpu;
  size_t least;  // items, if there are that many; above this, idle workers share
  size_t most;
  size_t most_beside_small;  // of bulk work, while small requests keep coming
  size_t most_keys;
};

// What a GPU brings to the queue.
struct GpuCapacity {
  size_t streams;
  size_t slots;      // of all its streams
  size_t min_batch;  // with fewer items queued, the CPU is sooner
};

struct CpuWorkers {
  // Each busy stream gets a core. Half of the rest are for whoever brings the work.
  [[nodiscard]] size_t AllowedWhileGpusWork(size_t gpu_streams) const {
    if (!yield_to_gpus || gpu_streams == 0) return count;
    return std::max<size_t>(1, (count - std::min(count, gpu_streams)) / 2);
  }

  size_t count;        // with none, the GPUs take everything
  bool yield_to_gpus;  // for GPUs; it is so unless somebody has chosen the count
};

class Scheduler {
 public:
  // The GPUs stall if no stream asks for work in that time. Under a full load, one does every few
  // milliseconds.
  Scheduler(CpuWorkers cpu, BufferPool& buffers,
            Clock::duration stall_after = std::chrono::milliseconds(100))
      : cpu_(cpu), buffers_(buffers), stall_after_(stall_after) {}

  [[nodiscard]] const CpuWorkers& cpu_workers() const { return cpu_; }

  // An eighth of each is for small requests.
  void SetLimits(QueueLimits limits);
  [[nodiscard]] QueueLimits limits() const;

  // The `done` of one that is not taken is not called. An empty request is done at once. The batch
  // is empty, unless the caller may run it inline, and now must; only one does at a time.
  Batch Push(std::span<Submission> group);
  absl::Status CheckRoom(const Scheduling& scheduling, QueueLimits size);

  // Waits for a batch. Gives an empty one after Close, or once `leave` is set and Wake is called.
  // It adds to `slept` the time for which there was no work.
  Batch Take(const BatchLimits& batch_limits, const std::atomic<bool>& leave,
             Clock::duration* slept = nullptr);
  void Wake();

  // Each batch that was taken ends in one of these two.
  void Finish(const Batch& batch, const absl::Status& status, std::string_view backend);

  // From a GPU that failed, and that may yet write to the batch's buffers. So a slice waits until
  // no worker has any of its request. That then moves to a new buffer, and the slice queues again.
  void GiveBack(const Batch& batch);

  void GpuJoined(const GpuCapacity& gpu);
  void GpuLeft(const GpuCapacity& gpu);

  // Refuses new work, waits until all accepted work is done, and lets the workers go.
  void Close();

  [[nodiscard]] QueueLimits unanswered() const;
  [[nodiscard]] size_t idle_gpu_streams() const;

 private:
  struct Pool {
    std::condition_variable wake;
    size_t idle = 0;
    size_t least = 1;  // items that one of them takes
  };

  using Jobs = absl::InlinedVector<std::shared_ptr<Job>, 8>;

  bool Reserve(const Jobs& jobs);
  size_t AdmitReserved(Jobs& refused);
  absl::Status Admit(const std::shared_ptr<Job>& job, bool reserved);
  void UpdateSpareBytes();
  FairQueue& QueueFor(size_t items, const Scheduling& scheduling);
  [[nodiscard]] bool SuitsGpu(const FairQueue& queue) const;
  [[nodiscard]] bool GpusStall() const;
  [[nodiscard]] bool IsLeftToGpus(const FairQueue& queue) const;
  [[nodiscard]] bool HasWorkFor(bool gpu, const FairQueue& queue) const;
  [[nodiscard]] bool HasWorkFor(bool gpu) const;
  Batch TakeAndUnlock(const BatchLimits& batch_limits, size_t sharers,
                      std::unique_lock<std::mutex> lock);
  void MakeBuffers(const Batch& batch);
  void Settle(const Batch& batch, std::unique_lock<std::mutex> lock);
  [[nodiscard]] size_t CpuWorkersToSpare() const;
  void Dispatch(std::unique_lock<std::mutex> lock, size_t new_items = 0);

  const CpuWorkers cpu_;
  BufferPool& buffers_;
  const Clock::duration stall_after_;

  std::atomic<size_t> open_jobs_ = 0;  // also those whose `done` is running
  std::atomic<bool> closing_ = false;
  std::atomic<int64_t> spare_bytes_ = 0;  // that small requests may reserve
  LockFreeList<Jobs> reserved_;

  mutable std::mutex mutex_;
  QueueLimits limits_;
  FairQueue small_;
  FairQueue bulk_;
  bool small_has_turn_ = true;
  Clock::time_point small_expected_until_;
  GpuCapacity gpus_ = {0, 0,
                       SIZE_MAX};  // of those in service; the least min_batch that any has had
  Clock::time_point gpu_came_at_;  // when a stream last asked for work
  Pool cpu_pool_;
  Pool gpu_pool_;
  std::condition_variable drained_;
};

}  // namespace sigmill
