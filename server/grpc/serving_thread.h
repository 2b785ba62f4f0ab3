// A completion queue with the one thread that serves it. All that happens to an RPC happens on its
// thread, so an RPC needs no lock; other threads reach it through Post. Only the tasks of
// RunBlocking may block here.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "server/core/call.h"
#include "server/net/listener.h"

namespace sigmill::server {

// The tag of one operation at a time.
class Completion {
 public:
  // `owner` stays alive until `then` has run.
  void* Then(std::shared_ptr<void> owner, std::function<void(bool ok)> then) {
    owner_ = std::move(owner);
    then_ = std::move(then);
    return this;
  }

  [[nodiscard]] bool pending() const { return then_ != nullptr; }

  void Run(bool ok) {
    const std::shared_ptr<void> owner = std::move(owner_);
    std::exchange(then_, nullptr)(ok);
  }

 private:
  std::shared_ptr<void> owner_;
  std::function<void(bool)> then_;
};

class ServingThread final : public Executor {
 public:
  // Keeps the queue open, for something that may still start an operation on it.
  class Hold {
   public:
    explicit Hold(ServingThread& thread) : holds_(thread.holds_) { ++holds_; }
    Hold(const Hold&) = delete;
    ~Hold() { --holds_; }

   private:
    std::atomic<size_t>& holds_;
  };

  // An RPC that waits for the server's own state to change.
  class Subscriber {
   public:
    virtual void OnStatusChange() = 0;

   protected:
    ~Subscriber() = default;
  };

  ServingThread(std::unique_ptr<grpc::ServerCompletionQueue> queue, Listener& listener);

  void Start();

  // After the server's shutdown, and before this object goes. It waits for the last hold.
  void Stop();

  [[nodiscard]] grpc::ServerCompletionQueue* queue() const { return queue_.get(); }

  [[nodiscard]] Listener& listener() const { return listener_; }
  [[nodiscard]] bool held() const { return holds_ != 0; }

  void Post(std::function<void()> task) override;
  void RunBlocking(std::function<void()> task) override {
    blocking_tasks_.push_back(std::move(task));
  }
  [[nodiscard]] bool may_block() const override { return true; }

  // For one other thread, now and then. If this one is still in the blocking task that it was in at
  // the last call, a new thread takes its place.
  void ReplaceIfBlocked();

  // Runs the call once those that have arrived with it have been read too. Only on this thread.
  void Gather(Call::Admitted call) { gathered_.push_back(std::move(call)); }

  // The first two only on this thread.
  void Subscribe(Subscriber* subscriber) { subscribers_.insert(subscriber); }
  void Unsubscribe(Subscriber* subscriber) { subscribers_.erase(subscriber); }
  void NotifySubscribers() {
    Post([this] { std::ranges::for_each(subscribers_, &Subscriber::OnStatusChange); });
  }

 private:
  void Serve();
  void Handle(void* tag, bool ok);
  void RunGathered();
  void RunTasks();
  bool RunBlockingTasks();

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  Listener& listener_;
  std::atomic<size_t> holds_ = 0;
  std::vector<std::function<void()>> tasks_;
  std::vector<Call::Admitted> gathered_;
  std::set<Subscriber*> subscribers_;
  std::vector<std::function<void()>> blocking_tasks_;

  std::atomic<uint64_t> turn_ =
      0;  // odd during a blocking task, and whoever ends that has the queue
  uint64_t turn_at_last_look_ = 0;

  std::mutex mutex_;
  std::vector<std::function<void()>> posted_;  // from other threads
  grpc::Alarm wakeup_;                         // it is set while tasks are posted

  std::vector<std::thread> threads_;  // the last one serves
};

}  // namespace sigmill::server
