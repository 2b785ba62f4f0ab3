#include "server/core/key_changes.h"

#include "base/cause.h"
#include "base/thread_name.h"

namespace sigmill::server {

absl::Status KeyChanges::Send(Task task) {
  constexpr size_t kMostWaiting = 32;
  const std::lock_guard lock(mutex_);
  if (tasks_.size() == kMostWaiting) {
    return Shed(Cause::kQueue, "many changes to keys are waiting", std::chrono::milliseconds(200));
  }
  tasks_.push_back(std::move(task));
  sent_.notify_one();
  return absl::OkStatus();
}

bool KeyChanges::idle() const {
  const std::lock_guard lock(mutex_);
  return tasks_.empty();
}

void KeyChanges::Serve(const std::stop_token& stop) {
  NameThisThread("key-changes");
  for (std::unique_lock lock(mutex_); sent_.wait(lock, stop, [&] { return !tasks_.empty(); });) {
    Task task = std::move(tasks_.front());
    lock.unlock();
    std::exchange(task, nullptr)(make_);
    lock.lock();
    tasks_.pop_front();
  }
}

}  // namespace sigmill::server
