// Prints the nanoseconds of CPU that the metrics take for one call that is a batch of its own, with
// a thread on each core counting at once. It is too little to find in a server's throughput.
#include <cstdio>
#include <ctime>
#include <thread>
#include <vector>

#include "base/sharded.h"
#include "server/core/counting/counts.h"

int main() {
  using namespace sigmill;
  constexpr int kCalls = 1'000'000;
  const unsigned cores = std::thread::hardware_concurrency();
  Sharded<server::Counts> counts;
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
        counts.WithOwn([](auto& own) { own.totals.batch_items["avx2"].Add(1); });
        counts.WithOwn([&](auto& own) { own.AddWork(true, key, Algorithm::kMlDsa65, 0, outcome); });
        const Clock::duration time = Clock::now() - start;
        counts.WithOwn([&](auto& own) { own.AddCall(server::Method::kSign, call, true, time); });
      }
    });
  }
  threads.clear();
  std::printf("%.0f\n", 1e9 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC / kCalls / cores);
}
