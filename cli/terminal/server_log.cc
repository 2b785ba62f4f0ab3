#include "cli/terminal/server_log.h"

#include <array>
#include <condition_variable>
#include <deque>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/descriptor.h"
#include "base/thread_name.h"

namespace sigmill::cli {
namespace {

std::string LogLine(Severity severity, const std::string& text) {
  constexpr std::array kLevels = {"info", "warning", "error"};
  return absl::StrCat(absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ ", absl::Now(), absl::UTCTimeZone()),
                      kLevels.at(static_cast<size_t>(severity)), " ", text, "\n");
}

class Backlog {
 public:
  Backlog() { std::thread(&Backlog::Write, this).detach(); }

  void Add(std::string line) {
    constexpr size_t kMostLines = 1000;
    std::unique_lock lock(mutex_);
    if (lines_.size() == kMostLines) return void(++dropped_);
    if (lines_.empty())
      patience_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(250);
    lines_.push_back(std::move(line));
    changed_.notify_all();
    changed_.wait_until(lock, std::chrono::steady_clock::time_point(patience_),
                        [&] { return lines_.empty(); });
  }

 private:
  [[noreturn]] void Write() {
    NameThisThread("log");
    // Not through stdio, whose lock the process's exit would wait for.
    const Descriptor out(STDERR_FILENO);
    for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
      changed_.wait(lock, [&] { return !lines_.empty(); });
      const std::string line = lines_.front();
      lock.unlock();
      std::ignore = out.Write(line);
      lock.lock();
      lines_.pop_front();
      if (!lines_.empty() || dropped_ == 0) continue;
      lines_.push_back(LogLine(Severity::kWarning,
                               absl::StrCat(std::exchange(dropped_, 0), " lines were dropped")));
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> lines_;  // the first is being written
  std::chrono::steady_clock::time_point patience_;
  size_t dropped_ = 0;
};

}  // namespace

void Log(Severity severity, const std::string& text) {
  static Backlog& backlog = *new Backlog;  // its thread never ends
  backlog.Add(LogLine(severity, text));
}

}  // namespace sigmill::cli
