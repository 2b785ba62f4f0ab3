#include "host/queue/scheduler.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/limits.h"
#include "base/status.h"
#include "mldsa/compiler.h"
#include "mldsa/secret.h"

namespace sigmill {
namespace {

constexpr size_t kMostSmallItems = 8;
constexpr size_t kMostInlineBytes = size_t{32} << 10;  // hashing that is about a signature's work
constexpr std::chrono::seconds kSmallRequestWindow{5};

absl::Status NoGpu() {
  return absl::UnavailableError("no GPU is in service, and --backend cuda does not use the CPU");
}

Algorithm AlgorithmOf(const SignRequest& request) { return request.key->algorithm(); }
Algorithm AlgorithmOf(const VerifyRequest& request) { return request.key->algorithm; }

const Message& MessageOf(const Message& item) { return item; }
const Message& MessageOf(const VerifyRequest::Item& item) { return item.message; }

size_t SignatureBytes(const Job& job) { return job.items * SignatureBytes(job.algorithm); }

void FailClosed(Job& job) {
  if (const SignatureBuffer some = std::move(job.outcome.signatures))
    Wipe(some.get(), SignatureBytes(job));
  if (job.signs()) return;
  for (auto& item : std::get<VerifyRequest>(job.request).items) item.valid = false;
}

// Adds what the job has been given back to `slices`.
void Reopen(const std::shared_ptr<Job>& job, Batch& slices) {
  SignatureBuffer& buffer = job->outcome.signatures;
  if (job->signs()) buffer = BufferPool::PlainCopy(buffer, SignatureBytes(*job));
  for (const auto& [first, count] : std::exchange(job->given_back, {})) {
    slices.push_back({job, first, count});
    job->unanswered += count;
  }
}

void Credit(Outcome& outcome, std::string_view backend, size_t items) {
  auto* const share = std::ranges::find(outcome.shares, backend, &Outcome::Share::backend);
  if (share == outcome.shares.end()) {
    outcome.shares.push_back({backend, items});
  } else {
    share->items += items;
  }
}

// Null if there is nothing to queue.
std::shared_ptr<Job> NewJob(Submission& submission, Clock::time_point now) {
  auto job = std::make_shared<Job>();
  std::visit(
      [&](const auto& r) {
        job->algorithm = AlgorithmOf(r);
        job->key = r.key.get();
        job->unanswered = job->items = r.items.size();
        // A faulty item would fail the whole batch, with other callers' work in it.
        for (const auto& item : r.items) {
          job->bytes += MessageOf(item).payload.size() + SignatureBytes(job->algorithm);
          if (const auto fault = FramingFault(MessageOf(item))) {
            submission.submit_status.Update(absl::InvalidArgumentError(*fault));
          }
        }
      },
      submission.request);
  if (job->items == 0) submission.done({});
  if (job->items == 0 || !submission.submit_status.ok()) return nullptr;
  job->request = std::move(submission.request);
  job->done = std::move(submission.done);
  job->scheduling = std::move(submission.scheduling);
  job->bytes = std::max(job->bytes, job->scheduling.bytes);
  job->admitted = now;
  return job;
}

}  // namespace

void Scheduler::SetLimits(QueueLimits limits) {
  const std::lock_guard lock(mutex_);
  limits_ = limits;
  small_.SetLimits({limits.items / 8, limits.bytes / 8});
  bulk_.SetLimits({limits.items - limits.items / 8, limits.bytes - limits.bytes / 8});
}

QueueLimits Scheduler::limits() const {
  const std::lock_guard lock(mutex_);
  return limits_;
}

FairQueue& Scheduler::QueueFor(size_t items, const Scheduling& scheduling) {
  const size_t most = scheduling.merged ? limits::kMergedItems : kMostSmallItems;
  return !scheduling.bulk && items <= most ? small_ : bulk_;
}

absl::Status Scheduler::CheckRoom(const Scheduling& scheduling, QueueLimits size) {
  const std::lock_guard lock(mutex_);
  return QueueFor(size.items, scheduling).CheckRoom(scheduling.caller, size, Clock::now());
}

Batch Scheduler::Push(std::span<Submission> group) {
  const Clock::time_point now = Clock::now();
  Jobs jobs;
  for (Submission& submission : group) jobs.push_back(NewJob(submission, now));
  if (open_jobs_ != 0 && Reserve(jobs) && !reserved_.Add(std::exchange(jobs, {}))) return {};

  std::unique_lock lock(mutex_);
  const bool idle = open_jobs_ == 0;
  Jobs refused;
  size_t items = AdmitReserved(refused);
  Job* last = nullptr;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (jobs[i] == nullptr || !(group[i].submit_status = Admit(jobs[i], false)).ok()) continue;
    last = jobs[i].get();
    items += last->items;
  }
  UpdateSpareBytes();
  if (idle && items == 1 && refused.empty() && last != nullptr && last->scheduling.may_run_inline &&
      last->bytes <= kMostInlineBytes && !SuitsGpu(QueueFor(1, last->scheduling)) &&
      now < last->scheduling.deadline) {
    last->started = now;
    Batch own = QueueFor(1, last->scheduling).TakeAll();
    lock.unlock();
    MakeBuffers(own);
    return own;
  }
  Dispatch(std::move(lock), items);
  for (const auto& job : refused) job->done(job->outcome);
  return {};
}

bool Scheduler::Reserve(const Jobs& jobs) {
  int64_t bytes = 0;
  for (const auto& job : jobs) {
    if (job == nullptr || &QueueFor(job->items, job->scheduling) != &small_) return false;
    bytes += static_cast<int64_t>(job->bytes);
  }
  return (spare_bytes_ -= bytes) >= 0;
}

// Up to a quarter of the queue, where no caller is near its share. Bytes bound the items too, since
// each item counts its signature.
void Scheduler::UpdateSpareBytes() {
  const auto spare = [](size_t limit, size_t held) {
    return limit / 4 - std::min(held, limit / 4);
  };
  const size_t items =
      spare(std::min<size_t>(small_.limits().items, INT32_MAX), small_.held().items);
  const size_t bytes = spare(small_.limits().bytes, small_.held().bytes);
  spare_bytes_ = static_cast<int64_t>(std::min(bytes, items * MlDsa44::kSignatureBytes));
}

// Their callers have been told that they are taken, so a refusal is their outcome. Returns the
// number of items that are queued.
size_t Scheduler::AdmitReserved(Jobs& refused) {
  size_t items = 0;
  for (const Jobs& group : reserved_.TakeAll()) {
    for (const auto& job : group) {
      job->outcome.status = Admit(job, true);
      job->outcome.status.ok() ? void(items += job->items) : refused.push_back(job);
    }
  }
  return items;
}

absl::Status Scheduler::Admit(const std::shared_ptr<Job>& job, bool reserved) {
  if (closing_) return absl::UnavailableError("the engine is shutting down");
  if (cpu_.count == 0 && gpus_.streams == 0) return NoGpu();
  FairQueue& queue = QueueFor(job->items, job->scheduling);
  if (!reserved) {
    SIGMILL_RETURN_IF_ERROR(
        queue.CheckRoom(job->scheduling.caller, {job->items, job->bytes}, job->admitted));
  }
  queue.Add(job);
  if (&queue == &small_) small_expected_until_ = job->admitted + kSmallRequestWindow;
  ++open_jobs_;
  return absl::OkStatus();
}

bool Scheduler::SuitsGpu(const FairQueue& queue) const {
  return gpus_.streams > 0 && queue.queued_items() >= (cpu_.count > 0 ? gpus_.min_batch : 1);
}

// A hang is declared only after seconds, and new work need not wait for that.
bool Scheduler::GpusStall() const {
  return gpus_.streams > 0 && gpu_pool_.idle == 0 && Clock::now() > gpu_came_at_ + stall_after_;
}

// The CPU helps only with more than the streams' next chunks have room for.
bool Scheduler::IsLeftToGpus(const FairQueue& queue) const {
  return SuitsGpu(queue) && (gpu_pool_.idle > 0 || queue.queued_items() <= gpus_.slots) &&
         !GpusStall();
}

bool Scheduler::HasWorkFor(bool gpu, const FairQueue& queue) const {
  return gpu ? SuitsGpu(queue) : queue.queued_items() > 0 && !IsLeftToGpus(queue);
}

// How many of the idle ones may run beside the GPUs' busy streams.
size_t Scheduler::CpuWorkersToSpare() const {
  const size_t allowed =
      cpu_.AllowedWhileGpusWork(gpus_.streams - std::min(gpus_.streams, gpu_pool_.idle));
  const size_t busy = cpu_.count - cpu_pool_.idle;
  return GpusStall() ? cpu_pool_.idle : allowed - std::min(allowed, busy);
}

bool Scheduler::HasWorkFor(bool gpu) const {
  return (HasWorkFor(gpu, small_) || HasWorkFor(gpu, bulk_)) && (gpu || CpuWorkersToSpare() > 0);
}

// Wakes as many workers as the new items keep busy, and at least one of each kind that has work.
// That is a system call, which takes longer than all else here, so it unlocks first.
void Scheduler::Dispatch(std::unique_lock<std::mutex> lock, size_t new_items) {
  const auto plan = [&](Pool& pool, bool gpu, size_t most) {
    const size_t count =
        !HasWorkFor(gpu) ? 0 : std::min(most, std::max<size_t>(1, new_items / pool.least));
    return [&pool, count, all = count > 1 && count == pool.idle] {
      if (all) return pool.wake.notify_all();
      for (size_t i = 0; i < count; ++i) pool.wake.notify_one();
    };
  };
  const auto wake_gpus = plan(gpu_pool_, true, gpu_pool_.idle);
  const auto wake_cpus = plan(cpu_pool_, false, CpuWorkersToSpare());
  lock.unlock();
  wake_gpus();
  wake_cpus();
}

Batch Scheduler::Take(const BatchLimits& batch_limits, const std::atomic<bool>& leave,
                      Clock::duration* slept) {
  Pool& pool = batch_limits.gpu ? gpu_pool_ : cpu_pool_;
  const auto dismissed = [&] { return leave || (closing_ && open_jobs_ == 0); };
  while (true) {
    std::unique_lock lock(mutex_);
    // Workers fill every core, so the threads that bring and answer small requests would wait for
    // the kernel's next tick.
    if (!batch_limits.gpu && bulk_.queued_items() > 0 && Clock::now() < small_expected_until_) {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    }
    ++pool.idle;
    pool.least = batch_limits.least;
    if (batch_limits.gpu && HasWorkFor(false)) cpu_pool_.wake.notify_one();  // one more may run now
    while (!dismissed() && !HasWorkFor(batch_limits.gpu)) {
      // Nobody says when the GPUs begin to stall.
      const bool watch = !batch_limits.gpu && gpus_.streams > 0;
      const Clock::time_point since = Clock::now();
      watch ? void(pool.wake.wait_for(lock, stall_after_)) : pool.wake.wait(lock);
      if (slept != nullptr) *slept += Clock::now() - since;
    }
    if (batch_limits.gpu) gpu_came_at_ = Clock::now();
    const size_t sharers = pool.idle--;
    if (dismissed()) {
      Dispatch(std::move(lock));
      return {};
    }
    if (Batch batch = TakeAndUnlock(batch_limits, sharers, std::move(lock)); !batch.empty()) {
      return batch;
    }
  }
}

// Not before now, so that work which only waits takes none of the pinned memory.
void Scheduler::MakeBuffers(const Batch& batch) {
  for (const Slice& slice : batch) {
    Job& job = *slice.job;
    if (!job.signs()) continue;
    const std::lock_guard lock(job.making_buffer);
    SignatureBuffer& buffer = job.outcome.signatures;
    if (buffer == nullptr) buffer = buffers_.New(SignatureBytes(job));
  }
}

Batch Scheduler::TakeAndUnlock(const BatchLimits& batch_limits, size_t sharers,
                               std::unique_lock<std::mutex> lock) {
  const bool small = HasWorkFor(batch_limits.gpu, small_) &&
                     (small_has_turn_ || !HasWorkFor(batch_limits.gpu, bulk_));
  small_has_turn_ = !small;
  FairQueue& queue = small ? small_ : bulk_;
  const Clock::time_point now = Clock::now();
  const size_t most =
      !small && now < small_expected_until_ ? batch_limits.most_beside_small : batch_limits.most;
  const size_t room = std::clamp(CeilDiv(queue.queued_items(), sharers), batch_limits.least, most);
  Batch unwanted;
  Batch batch = queue.Take(room, batch_limits.most_keys, now, unwanted);
  Dispatch(std::move(lock));
  if (!unwanted.empty()) Finish(unwanted, absl::CancelledError(), {});
  MakeBuffers(batch);
  return batch;
}

void Scheduler::Wake() {
  const std::lock_guard lock(mutex_);
  cpu_pool_.wake.notify_all();
  gpu_pool_.wake.notify_all();
}

void Scheduler::Finish(const Batch& batch, const absl::Status& status, std::string_view backend) {
  std::unique_lock lock(mutex_);
  for (const Slice& slice : batch) {
    slice.job->outcome.status.Update(status);
    if (status.ok()) Credit(slice.job->outcome, backend, slice.count);
  }
  Settle(batch, std::move(lock));
}

void Scheduler::GiveBack(const Batch& batch) {
  std::unique_lock lock(mutex_);
  for (const Slice& slice : batch) slice.job->given_back.emplace_back(slice.first, slice.count);
  Settle(batch, std::move(lock));
}

// Ends or reopens each job that this leaves with nothing in the queue or with a worker.
void Scheduler::Settle(const Batch& batch, std::unique_lock<std::mutex> lock) {
  const Clock::time_point now = Clock::now();
  absl::InlinedVector<Job*, 8> finished;
  Batch again;
  for (const Slice& slice : batch) {
    Job& job = *slice.job;
    job.unanswered -= slice.count;
    if (job.unanswered != 0) continue;
    if (!job.given_back.empty() && cpu_.count + gpus_.streams == 0)
      job.outcome.status.Update(NoGpu());
    if (!job.given_back.empty() && job.outcome.status.ok()) {
      Reopen(slice.job, again);
      continue;
    }
    QueueFor(job.items, job.scheduling).Release(job);
    job.outcome.queue_time = job.started.value_or(now) - job.admitted;
    job.outcome.compute_time = now - job.started.value_or(now);
    finished.push_back(&job);
  }
  for (auto slice = again.rbegin(); slice != again.rend(); ++slice) {
    QueueFor(slice->job->items, slice->job->scheduling).Return(*slice);
  }
  UpdateSpareBytes();
  again.empty() ? lock.unlock() : Dispatch(std::move(lock));

  if (finished.empty()) return;
  for (Job* job : finished) {
    if (!job->outcome.status.ok()) FailClosed(*job);
    job->outcome.signatures =
        buffers_.HandOver(std::move(job->outcome.signatures), SignatureBytes(*job));
    std::exchange(job->done, nullptr)(job->outcome);
  }
  if ((open_jobs_ -= finished.size()) != 0 || !closing_) return;
  const std::lock_guard relock(mutex_);
  drained_.notify_all();
}

void Scheduler::GpuJoined(const GpuCapacity& gpu) {
  const std::lock_guard lock(mutex_);
  gpus_ = {gpus_.streams + gpu.streams, gpus_.slots + gpu.slots,
           std::clamp<size_t>(gpu.min_batch, 1, gpus_.min_batch)};
  gpu_came_at_ = Clock::now();
  cpu_pool_.wake.notify_all();  // to begin their watch
}

void Scheduler::GpuLeft(const GpuCapacity& gpu) {
  std::unique_lock lock(mutex_);
  gpus_.streams -= gpu.streams;
  gpus_.slots -= gpu.slots;
  if (cpu_.count > 0 || gpus_.streams > 0) return Dispatch(std::move(lock));
  Batch stranded = small_.TakeAll();
  std::ranges::move(bulk_.TakeAll(), std::back_inserter(stranded));
  lock.unlock();
  Finish(stranded, NoGpu(), {});
}

void Scheduler::Close() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  drained_.wait(lock, [&] { return open_jobs_ == 0; });
  lock.unlock();
  Wake();
}

QueueLimits Scheduler::unanswered() const {
  const std::lock_guard lock(mutex_);
  return {small_.held().items + bulk_.held().items, small_.held().bytes + bulk_.held().bytes};
}

size_t Scheduler::idle_gpu_streams() const {
  const std::lock_guard lock(mutex_);
  return gpu_pool_.idle;
}

}  // namespace sigmill
