#include "server/grpc/serving_thread.h"
#include "base/thread_name.h"

namespace sigmill::server {
namespace {

constexpr int kMostEventsGathered = 64;

thread_local const ServingThread* served_here = nullptr;

gpr_timespec AtOnce() { return gpr_inf_past(GPR_CLOCK_MONOTONIC); }

}  // namespace

ServingThread::ServingThread(std::unique_ptr<grpc::ServerCompletionQueue> queue, Listener& listener)
    : queue_(std::move(queue)), listener_(listener) {}

void ServingThread::Stop() {
  if (threads_.empty()) Start();  // a queue must be drained, even of a server that never ran
  while (held()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  queue_->Shutdown();
  std::ranges::for_each(threads_, &std::thread::join);
}

void ServingThread::Start() { threads_.emplace_back(&ServingThread::Serve, this); }

void ServingThread::ReplaceIfBlocked() {
  uint64_t turn = std::exchange(turn_at_last_look_, turn_);
  if (turn % 2 == 1 && turn_.compare_exchange_strong(turn, turn + 1)) Start();
}

void ServingThread::Post(std::function<void()> task) {
  if (served_here == this) return tasks_.push_back(std::move(task));
  const std::lock_guard lock(mutex_);
  posted_.push_back(std::move(task));
  if (posted_.size() == 1) wakeup_.Set(queue(), AtOnce(), &wakeup_);
}

void ServingThread::Handle(void* tag, bool ok) {
  if (tag == &wakeup_) {
    const std::lock_guard lock(mutex_);
    tasks_.swap(posted_);  // which has been run empty
  } else {
    static_cast<Completion*>(tag)->Run(ok);
  }
  RunTasks();
}

void ServingThread::Serve() {
  NameThisThread("grpc-serve");
  served_here = this;
  void* tag = nullptr;
  for (bool ok = false; queue_->Next(&tag, &ok);) {
    Handle(tag, ok);
    while (!gathered_.empty()) RunGathered();
    if (!blocking_tasks_.empty() && !RunBlockingTasks()) return;
  }
}

// Meanwhile it counts as any other thread. Returns false if it has been replaced.
bool ServingThread::RunBlockingTasks() {
  const std::vector tasks = std::exchange(blocking_tasks_, {});
  served_here = nullptr;
  uint64_t turn = ++turn_;
  for (const auto& task : tasks) task();
  served_here = this;
  return turn_.compare_exchange_strong(turn, turn + 1);
}

void ServingThread::RunGathered() {
  void* tag = nullptr;
  bool ok = false;
  for (int events = 0; events < kMostEventsGathered &&
                       queue_->AsyncNext(&tag, &ok, AtOnce()) == grpc::CompletionQueue::GOT_EVENT;
       ++events) {
    Handle(tag, ok);
  }
  // Calls that come together are better signed together, by the engine's own threads.
  gathered_[0].scheduling.may_run_inline = gathered_.size() == 1;
  Call::Run(gathered_);
  gathered_.clear();
  RunTasks();
}

// A task may post further ones.
void ServingThread::RunTasks() {
  for (size_t i = 0; i < tasks_.size(); ++i) std::exchange(tasks_[i], nullptr)();
  tasks_.clear();
}

}  // namespace sigmill::server
