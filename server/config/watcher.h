// Watches some files, and loads them when they change. Any of that may wait on a disk for ever.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/log.h"

namespace sigmill::server {

// Each changes whenever the files do.
std::string Fingerprint(const std::vector<std::string>& files);
std::string FingerprintOfFolder(const std::string& folder,
                                const std::function<bool(const std::string& name)>& counts);

class Watcher {
 public:
  using Clock = std::chrono::steady_clock;

  struct Part {
    const char* name;
    std::function<std::string()> fingerprint;
    std::function<absl::Status(const std::stop_token&)> load;
    bool settles = true;  // its files get a moment to stand still, in case they are half written
  };

  struct Health {
    const char* part;
    uint64_t successes;
    uint64_t failures;
    Clock::duration lag;  // since what is loaded was last known to match the files
    bool ok;              // the last attempt was good, and no other is overdue
  };

  // The files count as loaded as they are now.
  Watcher(Part part, Logger log);

  // For a thread of its own. All the rest is for any thread.
  void Run(const std::stop_token& stop);

  void Reload();  // even if nothing has changed

  // Has it look at once, and waits until all that was in the files by then has been loaded. It
  // gives up when that fails, or is overdue.
  bool CatchUp(const std::stop_token& stop,
               std::optional<std::chrono::steady_clock::duration> patience = {});

  [[nodiscard]] Health health() const;

 private:
  void Look(const std::stop_token& stop, bool forced);
  void Note(Clock::time_point looked, const absl::Status& status);

  const Part part_;
  const Logger log_;
  std::string loaded_;  // the fingerprint at the last attempt
  Clock::time_point tried_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  bool wanted_ = false;  // a look
  bool forced_ = false;
  absl::Status fault_;
  Clock::time_point looked_;  // at the start of the last look that has ended
  Clock::time_point matched_ = Clock::now();
  uint64_t successes_ = 0;
  uint64_t failures_ = 0;
};

}  // namespace sigmill::server
