#include "cli/terminal/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>

#include "absl/strings/str_format.h"
#include "base/thread_name.h"
#include "cli/terminal/log.h"

namespace sigmill::cli {
namespace {

int Columns() {
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string TimeLeft(double seconds) {
  const auto whole = static_cast<int64_t>(std::min(seconds + 1, 1e9));
  if (whole < 3600) return absl::StrFormat("%d:%02d", whole / 60, whole % 60);
  return absl::StrFormat("%d:%02d:%02d", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

Progress::Progress(Measure measure) {
  if (!measure || isatty(STDERR_FILENO) == 0) return;
  measurer_ = std::jthread([this, measure = std::move(measure)](const std::stop_token& stop) {
    NameThisThread("measure");
    total_ = measure(stop).value_or(0);
  });
  painter_ = std::jthread([this](const std::stop_token& stop) {
    NameThisThread("progress");
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (!std::condition_variable_any().wait_for(lock, stop, std::chrono::milliseconds(100),
                                                   [&] { return stop.stop_requested(); })) {
      ShowStatus(Bar());
    }
  });
}

Progress::~Progress() {
  painter_ = {};
  HideStatus().unlock();
}

double Progress::Seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

std::string Progress::Bar() const {
  const double seconds = Seconds();
  const size_t items = items_;
  const int columns = Columns() - 1;
  std::string text =
      absl::StrFormat("%d done, %.0f/s", items, static_cast<double>(items) / seconds);
  if (const uint64_t total = total_; total != 0) {
    const double share = std::min(static_cast<double>(weight_) / static_cast<double>(total), 1.0);
    if (share > 0) {
      absl::StrAppendFormat(&text, ", %s left", TimeLeft(seconds * (1 - share) / share));
    }
    const int width = std::clamp(columns - 50, 5, 40);
    text = absl::StrFormat("[%-*s] %3d%%  %s", width,
                           std::string(static_cast<size_t>(share * width), '#'),
                           static_cast<int>(100 * share), text);
  }
  return text.substr(0, columns);
}

std::string Progress::Rate(size_t items) const {
  const double seconds = Seconds();
  const double rate = static_cast<double>(items) / seconds;
  return absl::StrFormat("in %.2f s (%.*f a second)", seconds, rate < 10 ? 1 : 0, rate);
}

}  // namespace sigmill::cli
