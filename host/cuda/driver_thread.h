// A thread that makes calls into the driver for others.
//
// A call into a wedged driver may never return, and nothing can interrupt it. So no thread that
// holds a caller's work makes one. It waits for this thread instead, and can give up. A hang is the
// same thing: a wait for a stream that does not return.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "host/cuda/gpu.h"

namespace sigmill::cuda {

// Tasks run in order. One may outlive the wait for it, so it must refer to nothing on the stack.
class DriverThread {
 public:
  using Task = std::function<Result<>()>;

  // Starting the driver, or compiling PTX for a new GPU, may take this many times as long.
  static constexpr int kWhileOpening = 6;

  DriverThread(std::string name, const Options& options);

  // It leaves a blocked thread behind.
  ~DriverThread();

  // After the first error these two do nothing more, and Run gives that error.
  // If it is the posted task's, `report` hears of it, on this thread.
  void Post(Task task, std::function<void(const Error&)> report = nullptr);
  Result<> Run(Task task, int timeout = 1);

  // For cleaning up: it runs after an error too, and fails at once while a call is blocked.
  Result<> RunAnyway(Task task);

  // Once this has returned, no task reports any more.
  void Silence();

  [[nodiscard]] bool blocked() const;

  // A task calls this whenever a call has returned, and before one that waits for a stream.
  static void NoteProgress(bool will_wait = false);

 private:
  struct State;
  Result<> Await(Task task, bool anyway, int timeout);

  const std::chrono::milliseconds hang_timeout_;
  const std::chrono::milliseconds call_timeout_;
  const std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace sigmill::cuda
