#include "cli/load/driver.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace sigmill::cli {

LoadResults Drive(const LoadRate& pace, std::chrono::milliseconds patience,
                  const client::LoadShape& shape, client::LoadSender& sender) {
  using std::chrono::steady_clock;
  // At a fixed rate too there is a limit, so that a server that has stopped cannot use up our
  // memory.
  const size_t in_closed_loop = shape.single() ? 64 : 8;
  const size_t usual = pace.rate ? 10'000 : in_closed_loop;
  const size_t limit = pace.concurrency.value_or(usual);
  std::mutex mutex;
  std::condition_variable answered;
  size_t in_flight = 0;
  LoadResults results;
  const steady_clock::time_point start = steady_clock::now();
  const auto after = [&](double seconds) {
    return start + std::chrono::duration_cast<steady_clock::duration>(Seconds(seconds));
  };
  const steady_clock::time_point end = after(pace.seconds);
  for (double sent = 0;; sent += static_cast<double>(shape.items)) {
    steady_clock::time_point due =
        pace.rate ? after(std::min(sent / *pace.rate, pace.seconds)) : start;
    std::this_thread::sleep_until(due);
    std::unique_lock lock(mutex);
    answered.wait(lock, [&] { return in_flight < limit; });
    if (!pace.rate) due = steady_clock::now();
    if (due >= end || (pace.rate && steady_clock::now() > end + patience)) break;
    ++in_flight;
    lock.unlock();
    sender.Send([&, due](const absl::Status& status) {
      const std::lock_guard done(mutex);
      if (status.ok()) results.latencies.Add(steady_clock::now() - due);
      if (!status.ok()) ++results.failures[absl::StatusCodeToString(status.code())];
      if (!absl::IsResourceExhausted(status)) results.first_failure.Update(status);
      --in_flight;
      answered.notify_one();
    });
  }
  std::unique_lock lock(mutex);
  answered.wait(lock, [&] { return in_flight == 0; });
  results.time = steady_clock::now() - start;
  return results;
}

}  // namespace sigmill::cli
