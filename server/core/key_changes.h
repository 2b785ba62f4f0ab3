// Makes callers' changes to keys, one at a time. They wait for a disk, so it has its own thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "keys/directory/change.h"

namespace sigmill::server {

class KeyChanges {
 public:
  // It returns once the server's state has the change. If it fails after the change has been
  // stored, `changed` says so all the same.
  using Make = std::function<absl::Status(const keys::Change&, keys::Changed& changed)>;
  using Task = std::function<void(const Make&)>;

  explicit KeyChanges(Make make)
      : make_(std::move(make)), thread_(std::bind_front(&KeyChanges::Serve, this)) {}

  // It sheds the task if many are waiting.
  absl::Status Send(Task task);

  [[nodiscard]] bool idle() const;

 private:
  void Serve(const std::stop_token& stop);

  const Make make_;
  mutable std::mutex mutex_;
  std::condition_variable_any sent_;
  std::deque<Task> tasks_;  // the first is under way
  std::jthread thread_;
};

}  // namespace sigmill::server
