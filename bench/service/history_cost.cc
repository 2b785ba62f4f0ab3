// Prints the nanoseconds of CPU that counting adds to a call, and those that it takes to
// gather a second in which each of 1,000 callers and 10,000 keys has signed.
#include <cstdio>
#include <vector>

#include "bench/service/stopwatch.h"
#include "server/core/counting/counts.h"

int main() {
  using namespace sigmill::server;
  std::vector<AuditRecord> calls(10'000);
  for (size_t i = 0; i < calls.size(); ++i) {
    calls[i].caller = "caller-" + std::to_string(i % 1000);
    calls[i].key = "key-" + std::to_string(i);
    calls[i].count = 1;
  }
  Counts since_start;
  const sigmill::Outcome outcome = {.status = {}, .shares = {{"avx512", 1}}};
  double counting = 0;
  double gathering = 0;
  constexpr int kSeconds = 100;
  for (int second = 0; second < kSeconds; ++second) {
    Counts counts;
    counting += sigmill::bench::Nanoseconds(10'000, [&, call = calls.begin()]() mutable {
      counts.totals.batch_items["avx512"].Add(1);
      counts.AddWork(true, call->key, sigmill::Algorithm::kMlDsa65, 0, outcome);
      counts.AddCall(Method::kSign, *call, true, std::chrono::microseconds(100));
      StageTimes stages = {};
      const auto start = sigmill::Clock::now();
      for (auto& stage : stages) stage = sigmill::Clock::now() - start;
      counts.AddReply(stages, 3309, std::hash<std::string>()(*call->caller));
      ++call;
    });
    gathering +=
        sigmill::bench::Nanoseconds(1, [&] { since_start.Merge(std::exchange(counts, {})); });
  }
  std::printf("%.0f %.0f\n", counting / kSeconds, gathering / kSeconds);
}
