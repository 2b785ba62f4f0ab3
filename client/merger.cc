#include "client/merger.h"

#include <grpcpp/alarm.h>

#include <algorithm>
#include <optional>

#include "base/thread_name.h"
#include "client/items.h"

namespace sigmill::client {
namespace {

using std::chrono::system_clock;
using Event = std::function<void(bool ok)>;

constexpr size_t kCallBytes = 512;  // beside its message

void* Then(Event event) { return new Event(std::move(event)); }

absl::Status Late() { return absl::DeadlineExceededError("the call's deadline has passed"); }

absl::Status Overfull() {
  return absl::ResourceExhaustedError(
      "this client holds 256 MiB of calls that are not answered yet; wait for some of them");
}

}  // namespace

struct Merger::Call {
  v1::Item item;  // under the lock, until it has finished
  size_t bytes = 0;
  Clock::time_point deadline;
  std::optional<grpc::Alarm> alarm;
  Retrier::Tries tries;
  SingleCall::Done done;
  std::atomic<bool> finished = false;
};

struct Merger::Batch {
  Queues::iterator queue;
  Calls calls;
  Clock::time_point sent = Clock::now();
  Clock::time_point latest;  // of its calls' deadlines
  Clock::time_point deadline;
  v1::SignBatchRequest request;
  grpc::ClientContext context;
  v1::SignBatchResponse reply;
  v1::SignJwtResponse tokens;  // in its place
  grpc::Status status;
};

void Merger::AwaitCalls() {
  Lock lock(mutex_);
  emptied_.wait(lock, [&] { return queues_.empty() && unanswered_ == 0; });
}

Merger::~Merger() {
  AwaitCalls();
  events_.Shutdown();
  if (event_thread_.joinable()) event_thread_.join();
}

Merger::Queues::iterator Merger::QueueOf(const SingleCall& call) {
  return queues_.try_emplace({call.key.name, call.key.version, call.deterministic, call.jwt_type})
      .first;
}

std::shared_ptr<void> Merger::TrySlot(const SingleCall& call) {
  const Lock lock(mutex_);
  const auto queue = QueueOf(call);
  const bool would_wait_for_itself = std::this_thread::get_id() == event_thread_.get_id();
  const bool large = call.message.payload.size() > kBatchBytes / 4;
  if (queue->second.taken_slots >= kSlots && !would_wait_for_itself && !large) return nullptr;
  ++queue->second.taken_slots;
  return {this, [queue](Merger* merger) { merger->FreeSlot(queue); }};
}

void Merger::Sign(const SingleCall& single, SingleCall::Done done) {
  const auto call = std::make_shared<Call>();
  Fill(single.message, call->item);
  call->bytes = kCallBytes + call->item.ByteSizeLong();
  call->deadline = single.deadline;
  call->done = std::move(done);
  const bool fits = (held_bytes_ += call->bytes) <= kMostHeldBytes;
  const Clock::time_point now = Clock::now();

  // A refusal comes by way of the event thread too, since `done` may well call again.
  const auto end_at = [&](Clock::time_point time, absl::Status (*why)()) {
    call->alarm.emplace().Set(&events_, ForGrpc(time), Then([this, call, why](bool rang) {
      if (rang) Finish(*call, why());
    }));
  };
  Lock lock(mutex_);
  ++unanswered_;
  if (!event_thread_.joinable()) event_thread_ = std::thread(&Merger::RunEvents, this);
  if (!fits) return end_at(now, Overfull);
  if (call->deadline <= now) return end_at(now, Late);
  if (call->deadline < now + std::chrono::days(365)) end_at(call->deadline, Late);
  const auto queue = QueueOf(single);
  queue->second.waiting.push_back(call);
  Dispatch(queue, std::move(lock));
}

void Merger::Dispatch(Queues::iterator queue, Lock lock) {
  auto& [waiting, taken_slots] = queue->second;
  const size_t most = std::min(limits::kMergedItems, connection_.batch_size());
  std::vector<std::shared_ptr<Batch>> batches;
  while (!waiting.empty() &&
         taken_slots < (waiting.size() < limits::kMergedItems ? kSlots : kSlotsWhenFull)) {
    const auto batch = std::make_shared<Batch>();
    batch->queue = queue;
    for (size_t bytes = 0; !waiting.empty() && batch->calls.size() < most && bytes < kBatchBytes;
         waiting.pop_front()) {
      if (waiting.front()->finished) continue;
      const Call& call = *batch->calls.emplace_back(std::move(waiting.front()));
      bytes += call.bytes;
      *batch->request.add_items() = call.item;
      batch->latest = std::max(batch->latest, call.deadline);
      batch->deadline =
          std::max(batch->deadline, connection_.retrier().AttemptDeadline(call.tries));
    }
    if (batch->calls.empty()) break;
    batches.push_back(batch);
    ++taken_slots;
  }
  if (taken_slots == 0) queues_.erase(queue);
  if (queues_.empty()) emptied_.notify_all();
  lock.unlock();
  for (const auto& batch : batches) Send(batch);
}

void Merger::FreeSlot(Queues::iterator queue) {
  Lock lock(mutex_);
  --queue->second.taken_slots;
  Dispatch(queue, std::move(lock));
}

// The batch lasts as long as any of its calls would, and the others end by their alarms.
void Merger::Send(const std::shared_ptr<Batch>& batch) {
  const auto& [name, version, deterministic, jwt_type] = batch->queue->first;
  v1::SignBatchRequest request = std::move(batch->request);
  grpc::ClientContext& context = batch->context;
  context.set_deadline(ForGrpc(std::min(batch->latest, batch->deadline)));
  context.AddMetadata(limits::kMergedHeader, "1");
  const std::shared_ptr<Endpoint> used = connection_.endpoint();
  Authorize(used->options, context);
  void* const tag = Then([this, batch](bool) { OnReply(*batch); });
  if (jwt_type) {
    auto of_tokens = RequestFor<v1::SignJwtRequest>({name, version});
    of_tokens.set_typ(*jwt_type);
    for (v1::Item& item : *request.mutable_items())
      of_tokens.add_claims(std::move(*item.mutable_message()));
    return used->stub.AsyncSignJwt(&context, of_tokens, &events_)
        ->Finish(&batch->tokens, &batch->status, tag);
  }
  request.set_key(name);
  request.set_key_version(version);
  request.set_deterministic(deterministic);
  used->stub.AsyncSignBatch(&context, request, &events_)
      ->Finish(&batch->reply, &batch->status, tag);
}

void Merger::RunEvents() {
  NameThisThread("sigmill-merge");
  void* tag = nullptr;
  for (bool ok = false; events_.Next(&tag, &ok);) {
    const std::unique_ptr<Event> event(static_cast<Event*>(tag));
    (*event)(ok);
  }
}

void Merger::OnReply(Batch& batch) {
  const absl::Status status = FromGrpc(batch.status, batch.context);
  if (!status.ok()) return Retry(batch, status);
  const size_t count = batch.calls.size();
  connection_.RecordAndShouldRetryNow(status, count, batch.sent);

  // The next batch leaves first.
  FreeSlot(batch.queue);
  std::vector<Signed> results;
  for (auto& result : *batch.reply.mutable_results())
    results.push_back(ToSigned(result, batch.reply.key_version()));
  for (auto& result : *batch.tokens.mutable_results())
    results.push_back(ToSigned(result, batch.tokens.key_version()));
  const absl::Status whole = connection_.CheckCount(results.size(), count);
  for (size_t i = 0; i < count; ++i) {
    Finish(*batch.calls[i], whole.ok() ? absl::StatusOr<Signed>(std::move(results[i])) : whole);
  }
}

// Each call has its own timeout. If the server is away, it is so for those in the queue as well.
void Merger::Retry(Batch& batch, const absl::Status& failure) {
  const Clock::time_point now = Clock::now();
  const bool expired = absl::IsDeadlineExceeded(failure);
  const bool by_deadline = expired && now + std::chrono::milliseconds(10) >= batch.latest;
  const bool at_once =
      by_deadline || connection_.RecordAndShouldRetryNow(failure, batch.calls.size(), batch.sent);
  Calls judged = at_once ? Calls() : batch.calls;
  if (absl::IsUnavailable(failure) || (expired && !by_deadline)) {
    const Lock lock(mutex_);
    const Calls& waiting = batch.queue->second.waiting;
    judged.insert(judged.end(), waiting.begin(), waiting.end());
  }
  Clock::time_point until = now;
  for (const auto& call : judged) {
    if (call->finished) continue;
    Lock lock(mutex_);  // a call that is still queued may be sent meanwhile
    Retrier::Tries tries = call->tries;
    lock.unlock();
    const auto wait = connection_.retrier().NextWait(failure, tries, Retrier::Block::kNever);
    lock.lock();
    call->tries = tries;
    lock.unlock();
    if (!wait.ok()) Finish(*call, wait.status());
    if (wait.ok()) until = std::max(until, std::min(call->deadline, now + *wait));
  }
  RetryAt(batch.queue, std::move(batch.calls), ForGrpc(until));
}

// gRPC reconnects only while something waits on the channel.
void Merger::RetryAt(Queues::iterator queue, Calls calls, system_clock::time_point until) {
  const std::shared_ptr<grpc::Channel> channel = connection_.endpoint()->channel;
  if (system_clock::now() < until) {
    return channel->NotifyOnStateChange(
        channel->GetState(true), until, &events_,
        Then([this, queue, channel, calls = std::move(calls), until](bool /*changed*/) {
          RetryAt(queue, calls, until);
        }));
  }
  Lock lock(mutex_);
  queue->second.waiting.insert(queue->second.waiting.begin(), calls.begin(), calls.end());
  --queue->second.taken_slots;
  Dispatch(queue, std::move(lock));
}

void Merger::Finish(Call& call, absl::StatusOr<Signed> result) {
  if (call.finished.exchange(true)) return;
  if (call.alarm) call.alarm->Cancel();
  {
    const Lock lock(mutex_);
    v1::Item().Swap(&call.item);
  }
  held_bytes_ -= call.bytes;
  std::exchange(call.done, nullptr)(std::move(result));
  const Lock lock(mutex_);
  if (--unanswered_ == 0) emptied_.notify_all();
}

}  // namespace sigmill::client
