#include "client/merger.h"

#include <grpcpp/alarm.h>

#include <algorithm>
#include <optional>

#include "base/thread_name.h"
#include "client/items.h"

namespace sigmill::client {
namespace {

using std::chrono::steady_clock;
using std::chrono::system_clock;
using Event = std::function<void(bool ok)>;

constexpr size_t kCallBytes = 512;  // beside its message

void* Then(Event event) { return new Event(std::move(event)); }

system_clock::time_point ForGrpc(steady_clock::time_point time) {
  return system_clock::now() + (time - steady_clock::now());
}

absl::Status Late() { return absl::DeadlineExceededError("the call's deadline has passed"); }

absl::Status Overfull() {
  return absl::ResourceExhaustedError(
      "this client holds 256 MiB of calls that are not answered yet; wait for some of them");
}

}  // namespace

struct Merger::Call {
  explicit Call(std::atomic<size_t>& held) : held_bytes(held) {}
  ~Call() { held_bytes -= bytes; }

  std::atomic<size_t>& held_bytes;
  v1::Item item;
  size_t bytes = 0;
  Clock::time_point deadline;
  std::optional<grpc::Alarm> alarm;
  std::atomic<bool> rested = false;  // as a server asked
  Retrier::Tries tries;
  SingleCall::Done done;
  std::atomic<bool> finished = false;
};

struct Merger::Flight {
  Lines::iterator line;
  Calls calls;
  Clock::time_point sent = Clock::now();
  Clock::time_point latest;  // of its calls' deadlines
  grpc::ClientContext context;
  v1::SignBatchResponse reply;
  grpc::Status status;
};

void Merger::AwaitCalls() {
  Lock lock(mutex_);
  emptied_.wait(lock, [&] { return lines_.empty() && unanswered_ == 0; });
}

Merger::~Merger() {
  AwaitCalls();
  events_.Shutdown();
  if (pump_.joinable()) pump_.join();
}

Merger::Lines::iterator Merger::LineOf(const SingleCall& call) {
  return lines_.try_emplace({call.key.name, call.key.version, call.deterministic}).first;
}

std::shared_ptr<void> Merger::GoAlone(const SingleCall& call) {
  const Lock lock(mutex_);
  const auto line = LineOf(call);
  const bool would_wait_for_itself = std::this_thread::get_id() == pump_.get_id();
  const bool large = call.message.payload.size() > kBatchBytes / 4;
  if (line->second.taken_slots >= kSlots && !would_wait_for_itself && !large) return nullptr;
  ++line->second.taken_slots;
  return {this, [line](Merger* merger) { merger->Vacate(line); }};
}

void Merger::Sign(const SingleCall& single, SingleCall::Done done) {
  const auto call = std::make_shared<Call>(held_bytes_);
  Fill(single.message, call->item);
  call->bytes = kCallBytes + call->item.ByteSizeLong();
  call->deadline = single.deadline;
  call->done = std::move(done);
  const bool fits = (held_bytes_ += call->bytes) <= kMostHeldBytes;
  const Clock::time_point now = Clock::now();

  // A refusal comes by way of the pump too, since `done` may well call again.
  const auto end_at = [&](Clock::time_point time, absl::Status (*why)()) {
    call->alarm.emplace().Set(&events_, ForGrpc(time), Then([this, call, why](bool rang) {
      if (rang) Finish(*call, why());
    }));
  };
  Lock lock(mutex_);
  ++unanswered_;
  if (!pump_.joinable()) pump_ = std::thread(&Merger::Pump, this);
  if (!fits) return end_at(now, Overfull);
  if (call->deadline <= now) return end_at(now, Late);
  if (call->deadline < now + std::chrono::days(365)) end_at(call->deadline, Late);
  const auto line = LineOf(single);
  line->second.waiting.push_back(call);
  Dispatch(line, std::move(lock));
}

void Merger::Dispatch(Lines::iterator line, Lock lock) {
  auto& [waiting, taken_slots] = line->second;
  const size_t most = std::min(limits::kMergedItems, connection_.batch_size());
  std::vector<std::shared_ptr<Flight>> flights;
  while (!waiting.empty() &&
         taken_slots < (waiting.size() < limits::kMergedItems ? kSlots : kSlotsWhenFull)) {
    const auto flight = std::make_shared<Flight>();
    flight->line = line;
    for (size_t bytes = 0; !waiting.empty() && flight->calls.size() < most && bytes < kBatchBytes;
         waiting.pop_front()) {
      if (waiting.front()->finished) continue;
      bytes += flight->calls.emplace_back(std::move(waiting.front()))->bytes;
    }
    if (flight->calls.empty()) break;
    flights.push_back(flight);
    ++taken_slots;
  }
  if (taken_slots == 0) lines_.erase(line);
  if (lines_.empty()) emptied_.notify_all();
  lock.unlock();
  for (const auto& flight : flights) Send(flight);
}

void Merger::Vacate(Lines::iterator line) {
  Lock lock(mutex_);
  --line->second.taken_slots;
  Dispatch(line, std::move(lock));
}

// The batch lasts as long as its most patient call, and the others end by their alarms.
void Merger::Send(const std::shared_ptr<Flight>& flight) {
  const auto& [name, version, deterministic] = flight->line->first;
  auto request = RequestFor<v1::SignBatchRequest>({name, version});
  request.set_deterministic(deterministic);
  // Time in the line has cost a call some of its patience, unless the server answered meanwhile.
  const Clock::duration timeout = connection_.options().timeout;
  Clock::time_point patient_until = flight->sent + timeout / 8;
  for (const auto& call : flight->calls) {
    *request.add_items() = call->item;
    flight->latest = std::max(flight->latest, call->deadline);
    const Clock::time_point since =
        call->rested ? flight->sent : connection_.retrier().Progress(call->tries.since);
    patient_until = std::max(patient_until, since + timeout);
  }
  grpc::ClientContext& context = flight->context;
  context.set_deadline(ForGrpc(std::min(flight->latest, patient_until)));
  context.AddMetadata(limits::kMergedHeader, "1");
  Authorize(connection_.options(), context);
  connection_.stub()
      .AsyncSignBatch(&context, request, &events_)
      ->Finish(&flight->reply, &flight->status, Then([this, flight](bool) { Land(*flight); }));
}

void Merger::Pump() {
  NameThisThread("sigmill-merge");
  void* tag = nullptr;
  for (bool ok = false; events_.Next(&tag, &ok);) {
    const std::unique_ptr<Event> event(static_cast<Event*>(tag));
    (*event)(ok);
  }
}

void Merger::Land(Flight& flight) {
  const absl::Status status = FromGrpc(flight.status, flight.context);
  if (!status.ok()) return Retry(flight, status);
  const size_t count = flight.calls.size();
  connection_.Learn(status, count, flight.sent);

  // The next batch leaves first.
  Vacate(flight.line);
  const absl::Status whole = connection_.CheckCount(flight.reply.results_size(), count);
  for (int i = 0; const auto& call : flight.calls) {
    Finish(*call, whole.ok() ? absl::StatusOr<Signed>(ToSigned(*flight.reply.mutable_results(i++),
                                                               flight.reply.key_version()))
                             : whole);
  }
}

// Each call has its own patience. If the server is away, it is so for those in the line as well.
void Merger::Retry(Flight& flight, const absl::Status& failure) {
  const Clock::time_point now = Clock::now();
  const bool expired = absl::IsDeadlineExceeded(failure);
  const bool by_deadline = expired && now + std::chrono::milliseconds(10) >= flight.latest;
  const bool at_once = by_deadline || connection_.Learn(failure, flight.calls.size(), flight.sent);
  Calls judged = at_once ? Calls() : flight.calls;
  if (absl::IsUnavailable(failure) || (expired && !by_deadline)) {
    const Lock lock(mutex_);
    const Calls& waiting = flight.line->second.waiting;
    judged.insert(judged.end(), waiting.begin(), waiting.end());
  }
  Clock::time_point until = now;
  for (const auto& call : judged) {
    if (call->finished) continue;
    call->rested = absl::IsResourceExhausted(failure);
    const auto wait = connection_.retrier().After(failure, call->tries);
    if (!wait.ok()) Finish(*call, wait.status());
    if (wait.ok()) until = std::max(until, std::min(call->deadline, now + *wait));
  }
  Rest(flight.line, std::move(flight.calls), ForGrpc(until));
}

// gRPC reconnects only while something waits on the channel.
void Merger::Rest(Lines::iterator line, Calls calls, system_clock::time_point until) {
  grpc::Channel& channel = connection_.channel();
  if (system_clock::now() < until) {
    return channel.NotifyOnStateChange(channel.GetState(true), until, &events_,
                                       Then([this, line, calls = std::move(calls), until](
                                                bool /*changed*/) { Rest(line, calls, until); }));
  }
  Lock lock(mutex_);
  line->second.waiting.insert(line->second.waiting.begin(), calls.begin(), calls.end());
  --line->second.taken_slots;
  Dispatch(line, std::move(lock));
}

void Merger::Finish(Call& call, absl::StatusOr<Signed> result) {
  if (call.finished.exchange(true)) return;
  if (call.alarm) call.alarm->Cancel();
  std::exchange(call.done, nullptr)(std::move(result));
  const Lock lock(mutex_);
  if (--unanswered_ == 0) emptied_.notify_all();
}

}  // namespace sigmill::client
