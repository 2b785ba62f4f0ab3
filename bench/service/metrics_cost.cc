// Prints the nanoseconds of CPU that the metrics take for one call that is a batch of its own, with
// a thread on each core counting at once. It is too little to find in a server's throughput.
#include <cstdio>
#include <ctime>
#include <thread>
#include <vector>

#include "server/core/counting/metrics.h"

int main() {
  using namespace sigmill;
  constexpr int kCalls = 1'000'000;
  const unsigned cores = std::thread::hardware_concurrency();
  server::Metrics metrics;
  const std::string key = "release";
  const Outcome outcome = {.status = {}, .shares = {{"avx2", 1}}};
  server::AuditRecord call;
  call.caller = "ci";
  call.count = 1;
  std::vector<std::jthread> threads;
  while (threads.size() < cores) {
    threads.emplace_back([&] {
      for (int i = 0; i < kCalls; ++i) {
        const Clock::time_point start = Clock::now();
        metrics.CountBatch("avx2", 1);
        metrics.CountWork(true, key, Algorithm::kMlDsa65, 1, outcome);
        metrics.CountCall(server::Method::kSign, call, true, Clock::now() - start);
      }
    });
  }
  threads.clear();
  std::printf("%.0f\n", 1e9 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC / kCalls / cores);
}
