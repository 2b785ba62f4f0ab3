// What has happened: in all since the start, in the last seconds, and second by second for an hour.
// It samples on a thread of its own, so a point's time is the server's, however late it is read.
#pragma once

#include <deque>
#include <mutex>
#include <thread>

#include "server/core/core.h"
#include "server/monitoring/gpu_health.h"
#include "server/monitoring/limit.h"
#include "server/monitoring/serving_threads.h"

namespace sigmill::server {

class History {
 public:
  // Some seconds in a row.
  struct Span {
    void Merge(const Span& later);
    [[nodiscard]] BackendStatus Before(const std::string& device) const;
    [[nodiscard]] double seconds() const { return Seconds(length); }

    Clock::duration length = {};
    Totals totals = {};
    ByCaller callers = {};
    absl::flat_hash_map<std::string, uint64_t> keys = {};  // the items done with each
    std::vector<BackendStatus> devices_before = {};
    std::map<std::string, double> busy_seconds = {};  // by device, and for "serving"
    std::array<double, kLimitNames.size()> limited_seconds = {};
    double one_connection_bytes = 0;  // of the busiest in each second
  };

  // What a caller has had done in ten seconds.
  struct Usage {
    uint64_t ten = 0;  // they are numbered from the start
    uint64_t signatures = 0;
    uint64_t verifications = 0;
  };

  struct Point {
    int64_t end;  // in milliseconds since 1970
    std::string json;
  };

  struct View {
    // In about so many of the last seconds, up to an hour's.
    [[nodiscard]] Usage UsageOf(const std::string& caller, uint64_t range) const;

    const Counts& since_start;
    const Span& sampled;                   // since the start, with only the last three members
    const std::deque<Span>& last_seconds;  // oldest first, as are the points
    const std::deque<Point>& seconds;
    const std::deque<Point>& tens;
    const std::map<std::string, std::deque<Usage>>& usage;
    uint64_t samples;
    std::map<std::string, GpuHealth> gpu_health;
  };

  // `tells_connections_apart` is false for a Unix socket, whose peers have no names.
  History(Core& core, bool tells_connections_apart);

  // Nothing is sampled meanwhile.
  void Read(absl::FunctionRef<void(const View&)> read);

 private:
  void Run(const std::stop_token& stop);
  void Gather();
  void EndSecond(Clock::duration length);
  void Measure(const std::vector<BackendStatus>& devices);
  void ForgetWhatIsGone();

  Core& core_;
  const bool tells_connections_apart_;
  std::mutex mutex_;
  GpuHealthReader gpu_health_;
  ServingThreadMeter serving_threads_;
  absl::flat_hash_map<size_t, uint64_t> sent_by_connection_;  // in this second
  std::map<std::string, std::deque<Usage>> usage_;            // oldest first
  Span sampled_;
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
