#include "host/cuda/driver_thread.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/thread_name.h"

namespace sigmill::cuda {
namespace {

// It changes at each step of the thread, and is odd during a wait for a stream.
thread_local std::atomic<uint64_t>* own_progress = nullptr;

}  // namespace

struct DriverThread::State {
  struct Entry {
    Task task;
    bool anyway = false;
    std::shared_ptr<std::optional<Result<>>> answer = nullptr;  // if somebody waits
    std::function<void(const Error&)> report = nullptr;
  };

  void Serve(const std::string& name) {
    NameThisThread(name);
    own_progress = &progress;
    std::unique_lock lock(mutex);
    while (true) {
      work.wait(lock, [&] { return stopping || !entries.empty(); });
      if (entries.empty()) return;
      const Entry entry = std::move(entries.front());
      entries.pop_front();
      Result<> result = health;
      if (result.ok() || entry.anyway) {
        lock.unlock();
        result = entry.task();
        lock.lock();
      }
      NoteProgress();
      blocked = false;
      if (health.ok() && !result.ok()) {
        health = result;
        lock.unlock();
        Report(entry, result.error());
        lock.lock();
      }
      if (entry.answer == nullptr) continue;
      *entry.answer = entry.anyway ? result : health;
      answered.notify_all();
    }
  }

  void Report(const Entry& entry, const Error& error) {
    const std::lock_guard lock(reporting);
    if (entry.report && !silenced) entry.report(error);
  }

  std::mutex reporting;
  bool silenced = false;

  std::atomic<uint64_t> progress = 0;
  std::mutex mutex;
  std::condition_variable work;
  std::condition_variable answered;
  std::deque<Entry> entries;
  Result<> health;
  bool blocked = false;
  bool stopping = false;
};

DriverThread::DriverThread(std::string name, const Options& options)
    : hang_timeout_(options.hang_timeout),
      call_timeout_(options.driver_timeout),
      state_(std::make_shared<State>()),
      thread_(&State::Serve, state_, std::move(name)) {}

DriverThread::~DriverThread() {
  std::unique_lock lock(state_->mutex);
  state_->stopping = true;
  state_->entries.clear();
  const bool leave = state_->blocked;
  lock.unlock();
  state_->work.notify_one();
  leave ? thread_.detach() : thread_.join();
}

void DriverThread::Post(Task task, std::function<void(const Error&)> report) {
  {
    const std::lock_guard lock(state_->mutex);
    if (!state_->health.ok()) return;
    state_->entries.push_back({std::move(task), false, nullptr, std::move(report)});
  }
  state_->work.notify_one();
}

Result<> DriverThread::Run(Task task, int timeout) {
  return Await(std::move(task), false, timeout);
}

Result<> DriverThread::RunAnyway(Task task) { return Await(std::move(task), true, 1); }

Result<> DriverThread::Await(Task task, bool anyway, int timeout) {
  const auto answer = std::make_shared<std::optional<Result<>>>();
  std::unique_lock lock(state_->mutex);
  if (state_->blocked) return state_->health;
  state_->entries.push_back({std::move(task), anyway, answer});
  state_->work.notify_one();

  // The time is counted in steps, so a process that was suspended does not take that for a block.
  const auto step = std::min(hang_timeout_, call_timeout_) / 8;
  for (std::chrono::milliseconds silent{0};;) {
    const uint64_t before = state_->progress;
    if (state_->answered.wait_for(lock, step, [&] { return answer->has_value(); })) return **answer;
    silent = state_->progress == before ? silent + step : 0 * step;
    const bool waits = before % 2 != 0;
    const auto limit = waits ? hang_timeout_ : call_timeout_ * timeout;
    if (silent < limit) continue;
    const Error error = {(waits ? "a stream has hung: no answer in "
                                : "a call into the driver has not returned in ") +
                         std::to_string(limit.count()) + " ms"};
    state_->blocked = true;
    if (state_->health.ok()) state_->health = error;
    return error;
  }
}

void DriverThread::Silence() {
  const std::lock_guard lock(state_->reporting);
  state_->silenced = true;
}

bool DriverThread::blocked() const {
  const std::lock_guard lock(state_->mutex);
  return state_->blocked;
}

void DriverThread::NoteProgress(bool will_wait) {
  if (own_progress != nullptr) *own_progress = (*own_progress | 1) + (will_wait ? 2 : 1);
}

}  // namespace sigmill::cuda
