// The loop of sign and verify: read a chunk, work on it while the next is read, write in order.
#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "cli/commands.h"
#include "cli/entries.h"
#include "cli/io.h"
#include "cli/log.h"

namespace sigmill::cli {

struct Tally {
  // Counts an entry. A fault also goes to standard error, in case nobody reads the records.
  void Count(const Entry& entry, bool succeeded) {
    ++(succeeded ? good : bad);
    if (!succeeded) exit = std::max(exit, entry.unreadable ? Exit::kUsage : Exit::kItemFailed);
    if (!entry.fault.ok()) complaints.emplace_back(entry.fault.message());
  }

  std::string output;
  std::vector<std::string> complaints;
  size_t good = 0;
  size_t bad = 0;
  Exit exit = Exit::kOk;
};

// next() gives an optional Item, which is an Entry or derives from one. work(items) gives a Tally,
// and runs on another thread. Returns the total, without its output.
template <class Item, class Next, class Work>
absl::StatusOr<Tally> RunInChunks(Next next, size_t chunk_items, Work work, Output& output) {
  constexpr size_t kChunkBytes = size_t{16} << 20;
  constexpr size_t kChunksInFlight = 3;
  constexpr size_t kMaxComplaints = 20;

  Tally total;
  size_t complaints = 0;
  std::deque<std::future<absl::StatusOr<Tally>>> in_flight;
  for (bool more = true; more || !in_flight.empty();) {
    if (more && in_flight.size() < kChunksInFlight) {
      std::vector<Item> items;
      for (size_t bytes = 0; more && items.size() < chunk_items && bytes < kChunkBytes;) {
        SIGMILL_ASSIGN_OR_RETURN(std::optional<Item> item, next());
        more = item.has_value();
        if (more) bytes += items.emplace_back(*std::move(item)).payload.size();
      }
      in_flight.push_back(std::async(std::launch::async, work, std::move(items)));
      continue;
    }
    SIGMILL_ASSIGN_OR_RETURN(const Tally tally, in_flight.front().get());
    in_flight.pop_front();
    SIGMILL_RETURN_IF_ERROR(output.Write(tally.output));
    for (const std::string& complaint : tally.complaints) {
      if (++complaints <= kMaxComplaints) Say(complaint);
    }
    total.good += tally.good;
    total.bad += tally.bad;
    total.exit = std::max(total.exit, tally.exit);
  }
  if (total.good + total.bad == 0) Say("the input has no items");
  if (complaints > kMaxComplaints) {
    Say(std::to_string(complaints - kMaxComplaints) + " more errors are in the output");
  }
  SIGMILL_RETURN_IF_ERROR(output.Commit());
  return total;
}

class Stopwatch {
 public:
  // Such as "in 0.75 s (13333 a second)".
  [[nodiscard]] std::string Rate(size_t items) const {
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start_;
    return absl::StrFormat("in %.2f s (%.0f a second)", time.count(),
                           static_cast<double>(items) / time.count());
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace sigmill::cli
