// What has happened: in all since the start, in the last seconds, and second by second for an hour.
// It samples on a thread of its own, so a point's time is the server's, however late it is read.
#pragma once

#include <deque>
#include <mutex>
#include <thread>

#include "server/core/core.h"

namespace sigmill::server {

class History {
 public:
  // Some seconds in a row.
  struct Span {
    void Merge(const Span& later);
    [[nodiscard]] double seconds() const { return std::chrono::duration<double>(length).count(); }

    Clock::duration length = {};
    Totals totals = {};
    ByCaller callers = {};
    std::vector<BackendStatus> devices_before = {};
  };

  struct Point {
    int64_t end;  // in milliseconds since 1970
    std::string json;
  };

  struct View {
    const Counts& since_start;
    const std::deque<Span>& last_seconds;  // oldest first, as are the points
    const std::deque<Point>& seconds;
    const std::deque<Point>& tens;
  };

  explicit History(Core& core);

  // Nothing is sampled meanwhile.
  void Read(absl::FunctionRef<void(const View&)> read);

 private:
  void Run(const std::stop_token& stop);
  void Gather();
  void EndSecond(Clock::duration length);
  void ForgetWhatIsGone();

  Core& core_;
  std::mutex mutex_;
  Counts since_start_;
  Span second_;
  Span ten_;
  std::deque<Span> last_seconds_;
  std::deque<Point> seconds_;
  std::deque<Point> tens_;
  uint64_t samples_ = 0;
  int64_t last_end_ = 0;
  std::jthread thread_;
};

}  // namespace sigmill::server
