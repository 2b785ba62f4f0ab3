#include "host/work_queue.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mldsa/compiler.h"
#include "mldsa/secret.h"

namespace sigmill {
namespace {

// How many requests of other kinds a worker passes over while it fills a batch.
constexpr int kMaxSkipped = 64;

absl::Status NoGpu() {
  return absl::UnavailableError("no GPU is in service, and --backend cuda does not use the CPU");
}

Algorithm AlgorithmOf(const SignRequest& request) { return request.key->algorithm(); }
Algorithm AlgorithmOf(const VerifyRequest& request) { return request.key->algorithm; }

void FailClosed(const SignRequest& request) {
  for (const auto& item : request.items) Wipe(item.signature, SignatureBytes(AlgorithmOf(request)));
}
void FailClosed(const VerifyRequest& request) {
  for (auto& item : request.items) item.valid = false;
}

void Credit(Outcome& outcome, std::string_view backend, size_t items) {
  auto* const share = std::ranges::find(outcome.shares, backend, &Outcome::Share::backend);
  if (share == outcome.shares.end()) {
    outcome.shares.push_back({backend, items});
  } else {
    share->items += items;
  }
}

}  // namespace

absl::Status WorkQueue::Push(Request request, Done done) {
  auto job = std::make_shared<Job>();
  absl::Status framing;
  std::visit(
      [&](const auto& r) {
        job->algorithm = AlgorithmOf(r);
        job->unanswered = job->items = r.items.size();
        // A faulty item would fail the whole batch, with other callers' work in it.
        for (const auto& item : r.items) {
          job->bytes += item.message.payload.size() + SignatureBytes(job->algorithm);
          if (const auto fault = FramingFault(item.message)) {
            framing.Update(absl::InvalidArgumentError(*fault));
          }
        }
      },
      request);
  if (!framing.ok()) return framing;
  if (job->items == 0) {
    done({});
    return absl::OkStatus();
  }
  job->request = std::move(request);
  job->done = std::move(done);

  const std::lock_guard lock(mutex_);
  if (closing_) return absl::UnavailableError("the engine is shutting down");
  if (!has_cpu_workers_ && gpus_ == 0) return NoGpu();
  // An empty queue takes a request of any size, which could otherwise never get in.
  if (admitted_items_ != 0 && (admitted_items_ + job->items > limits_.items ||
                               admitted_bytes_ + job->bytes > limits_.bytes)) {
    return absl::ResourceExhaustedError(absl::StrCat("the queue is full, with ", admitted_items_,
                                                     " items waiting; try again shortly"));
  }
  admitted_items_ += job->items;
  admitted_bytes_ += job->bytes;
  queued_items_ += job->items;
  ++open_jobs_;
  queued_.push_back({job, 0, job->items});
  Dispatch();
  return absl::OkStatus();
}

// Enough work goes to a GPU if one has a stream free. All else goes to the CPU.
bool WorkQueue::HasWorkFor(bool gpu) const {
  const bool large = queued_items_ >= (has_cpu_workers_ ? gpu_min_batch_ : 1);
  if (gpu) return large;
  return !failed_over_.empty() || (queued_items_ > 0 && !(large && gpu_pool_.idle > 0));
}

// Wakes one worker of each kind that has work. It does the same when it has taken its share.
void WorkQueue::Dispatch() {
  if (gpu_pool_.idle > 0 && HasWorkFor(true)) gpu_pool_.wake.notify_one();
  if (cpu_pool_.idle > 0 && HasWorkFor(false)) cpu_pool_.wake.notify_one();
}

Batch WorkQueue::Take(const Appetite& appetite, const std::atomic<bool>& leave) {
  std::unique_lock lock(mutex_);
  Pool& pool = appetite.gpu ? gpu_pool_ : cpu_pool_;
  const auto dismissed = [&] { return leave || (closing_ && open_jobs_ == 0); };
  ++pool.idle;
  pool.wake.wait(lock, [&] { return dismissed() || HasWorkFor(appetite.gpu); });
  const size_t sharers = pool.idle--;

  Batch batch;
  const bool failover = !appetite.gpu && !failed_over_.empty();
  std::list<Slice>& source = failover ? failed_over_ : queued_;
  size_t room = failover
                    ? appetite.most
                    : std::clamp(CeilDiv(queued_items_, sharers), appetite.least, appetite.most);
  if (dismissed()) room = 0;
  int skipped = 0;
  for (auto slice = source.begin(); slice != source.end() && room > 0 &&
                                    batch.size() < appetite.most_slices && skipped < kMaxSkipped;) {
    if (!batch.empty() && (slice->job->algorithm != batch[0].job->algorithm ||
                           slice->job->request.index() != batch[0].job->request.index())) {
      ++slice, ++skipped;
      continue;
    }
    const size_t count = std::min(room, slice->count);
    batch.push_back({slice->job, slice->first, count});
    room -= count;
    if (!failover) queued_items_ -= count;
    slice->first += count;
    slice->count -= count;
    if (slice->count == 0) {
      slice = source.erase(slice);
    } else {
      source.splice(source.end(), source, slice);
    }
  }
  Dispatch();
  return batch;
}

void WorkQueue::Wake() {
  const std::lock_guard lock(mutex_);
  cpu_pool_.wake.notify_all();
  gpu_pool_.wake.notify_all();
}

void WorkQueue::Finish(const Batch& batch, const absl::Status& status, std::string_view backend) {
  absl::InlinedVector<Job*, 8> finished;
  {
    const std::lock_guard lock(mutex_);
    for (const Slice& slice : batch) {
      Job& job = *slice.job;
      job.outcome.status.Update(status);
      if (status.ok()) Credit(job.outcome, backend, slice.count);
      job.unanswered -= slice.count;
      if (job.unanswered != 0) continue;
      admitted_items_ -= job.items;
      admitted_bytes_ -= job.bytes;
      finished.push_back(&job);
    }
  }
  if (finished.empty()) return;
  for (Job* job : finished) {
    if (!job->outcome.status.ok()) std::visit([](const auto& r) { FailClosed(r); }, job->request);
    std::exchange(job->done, nullptr)(job->outcome);
  }
  const std::lock_guard lock(mutex_);
  open_jobs_ -= finished.size();
  if (open_jobs_ == 0) drained_.notify_all();
}

void WorkQueue::GiveBack(const Batch& batch) {
  std::unique_lock lock(mutex_);
  for (const Slice& slice : batch) {
    if (has_cpu_workers_) {
      failed_over_.push_back(slice);
    } else {
      queued_.push_front(slice);
      queued_items_ += slice.count;
    }
  }
  Dispatch();
  FailIfStranded(std::move(lock));
}

void WorkQueue::SetGpuMinBatch(size_t items) {
  const std::lock_guard lock(mutex_);
  gpu_min_batch_ = std::max<size_t>(items, 1);
  Dispatch();
}

void WorkQueue::GpuJoined() {
  const std::lock_guard lock(mutex_);
  ++gpus_;
}

void WorkQueue::GpuLeft() {
  std::unique_lock lock(mutex_);
  --gpus_;
  FailIfStranded(std::move(lock));
}

void WorkQueue::FailIfStranded(std::unique_lock<std::mutex> lock) {
  if (has_cpu_workers_ || gpus_ > 0) return;
  const Batch stranded(queued_.begin(), queued_.end());
  queued_.clear();
  queued_items_ = 0;
  lock.unlock();
  Finish(stranded, NoGpu(), {});
}

void WorkQueue::Close() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  drained_.wait(lock, [&] { return open_jobs_ == 0; });
  lock.unlock();
  Wake();
}

size_t WorkQueue::unanswered_items() const {
  const std::lock_guard lock(mutex_);
  return admitted_items_;
}

size_t WorkQueue::idle_gpu_streams() const {
  const std::lock_guard lock(mutex_);
  return gpu_pool_.idle;
}

}  // namespace sigmill
