#include "server/config/watcher.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sigmill::server {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto kLookPeriod = 250ms;
constexpr auto kRetryAfter = 3s;
constexpr auto kOverdueAfter = 5s;

// Files that go on changing need to stand still for less and less, and at last not at all.
constexpr std::array kSettlingTimes = {200ms, 50ms, 20ms, 20ms};

}  // namespace

// It follows links, which is how Kubernetes swaps a mounted Secret.
std::string Fingerprint(const std::vector<std::string>& files) {
  std::string all;
  for (const std::string& file : files) {
    struct stat s = {};
    stat(file.c_str(), &s);
    absl::StrAppend(&all, file, " ", s.st_ino, " ", s.st_size, " ", s.st_ctim.tv_sec, ".",
                    s.st_ctim.tv_nsec, "\n");
  }
  return all;
}

std::string FingerprintOfFolder(const std::string& folder,
                                const std::function<bool(const std::string&)>& counts) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    if (counts(entry->path().filename())) files.push_back(entry->path());
  }
  std::ranges::sort(files);
  return Fingerprint(files) + error.message();
}

Watcher::Watcher(Part part, Logger log)
    : part_(std::move(part)), log_(std::move(log)), loaded_(part_.fingerprint()) {}

void Watcher::Run(const std::stop_token& stop) {
  for (Look(stop, false);;) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, kLookPeriod, [&] { return wanted_; });
    if (stop.stop_requested()) return;
    wanted_ = false;
    const bool forced = std::exchange(forced_, false);
    lock.unlock();
    Look(stop, forced);
  }
}

void Watcher::Look(const std::stop_token& stop, bool forced) {
  const Clock::time_point looked = Clock::now();
  const absl::Status before = fault_;  // which only this thread changes
  std::string seen = part_.fingerprint();
  const bool retrying = !forced && seen == loaded_;
  if (retrying && (before.ok() || looked < tried_ + kRetryAfter)) return Note(looked, before);
  for (const auto time : kSettlingTimes) {
    if (forced || retrying || !part_.settles) break;
    std::this_thread::sleep_for(time);
    const std::string earlier = std::exchange(seen, part_.fingerprint());
    if (seen == earlier) break;
  }
  loaded_ = std::move(seen);
  const absl::Status status = part_.load(stop);
  tried_ = Clock::now();
  if (stop.stop_requested()) return;
  if (status.ok()) {
    log_(Severity::kInfo, absl::StrCat("reloaded: ", part_.name));
  } else if (!retrying || status != before) {
    log_(Severity::kError, absl::StrCat("not reloaded: ", part_.name,
                                        "; the last good state stays: ", status.message()));
  }
  Note(looked, status);
  const std::lock_guard lock(mutex_);
  ++(status.ok() ? successes_ : failures_);
}

void Watcher::Note(Clock::time_point looked, const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  looked_ = looked;
  if (status.ok()) matched_ = looked;
  fault_ = status;
  changed_.notify_all();
}

void Watcher::Reload() {
  const std::lock_guard lock(mutex_);
  wanted_ = forced_ = true;
  changed_.notify_all();
}

bool Watcher::CatchUp(const std::stop_token& stop, std::optional<Clock::duration> patience) {
  const Clock::time_point asked = Clock::now();
  std::unique_lock lock(mutex_);
  wanted_ = true;
  changed_.notify_all();
  return changed_.wait_for(lock, stop, patience.value_or(kOverdueAfter), [&] {
    return looked_ >= asked;
  }) && fault_.ok();
}

Watcher::Health Watcher::health() const {
  const std::lock_guard lock(mutex_);
  const Clock::duration lag = Clock::now() - matched_;
  return {part_.name, successes_, failures_, lag, fault_.ok() && lag < kOverdueAfter};
}

}  // namespace sigmill::server
