#include "server/core/task_thread.h"

#include "base/cause.h"
#include "base/thread_name.h"

namespace sigmill::server {

absl::Status TaskThread::Send(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (tasks_.size() == most_waiting_) {
    return Shed(Cause::kQueue, std::string("many ") + what_ + " are waiting",
                std::chrono::milliseconds(200));
  }
  tasks_.push_back(std::move(task));
  sent_.notify_one();
  return absl::OkStatus();
}

bool TaskThread::idle() const {
  const std::lock_guard lock(mutex_);
  return tasks_.empty();
}

void TaskThread::Serve(const char* thread_name, const std::stop_token& stop) {
  NameThisThread(thread_name);
  for (std::unique_lock lock(mutex_); sent_.wait(lock, stop, [&] { return !tasks_.empty(); });) {
    std::function<void()> task = std::move(tasks_.front());
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
    tasks_.pop_front();
  }
}

}  // namespace sigmill::server
