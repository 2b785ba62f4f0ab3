#include "server/core/key_clerk.h"

#include "base/cause.h"
#include "base/thread_name.h"

namespace sigmill::server {

absl::Status KeyClerk::Send(Errand errand) {
  constexpr size_t kMostWaiting = 32;
  const std::lock_guard lock(mutex_);
  if (errands_.size() == kMostWaiting) {
    return Shed(Cause::kQueue, "many changes to keys are waiting", std::chrono::milliseconds(200));
  }
  errands_.push_back(std::move(errand));
  sent_.notify_one();
  return absl::OkStatus();
}

bool KeyClerk::idle() const {
  const std::lock_guard lock(mutex_);
  return errands_.empty();
}

void KeyClerk::Serve(const std::stop_token& stop) {
  NameThisThread("key-changes");
  for (std::unique_lock lock(mutex_); sent_.wait(lock, stop, [&] { return !errands_.empty(); });) {
    Errand errand = std::move(errands_.front());
    lock.unlock();
    std::exchange(errand, nullptr)(make_);
    lock.lock();
    errands_.pop_front();
  }
}

}  // namespace sigmill::server
