// A thread for tasks that a serving thread must not wait for. It does them one at a time.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "absl/status/status.h"

namespace sigmill::server {

class TaskThread {
 public:
  // `tasks` is what a refusal calls them.
  TaskThread(const char* thread_name, const char* tasks, size_t most_waiting)
      : what_(tasks),
        most_waiting_(most_waiting),
        thread_(std::bind_front(&TaskThread::Serve, this, thread_name)) {}

  // It sheds the task if too many are waiting.
  absl::Status Send(std::function<void()> task);

  [[nodiscard]] bool idle() const;

 private:
  void Serve(const char* thread_name, const std::stop_token& stop);

  const char* const what_;
  const size_t most_waiting_;
  mutable std::mutex mutex_;
  std::condition_variable_any sent_;
  std::deque<std::function<void()>> tasks_;  // the first is under way
  std::jthread thread_;
};

}  // namespace sigmill::server
