// The loop of sign and verify: read a chunk, work on it while the next is read, write in order.
#pragma once

#include <algorithm>
#include <deque>
#include <future>
#include <string>
#include <vector>

#include "base/resources.h"
#include "base/status.h"
#include "base/thread_name.h"
#include "cli/batch/source.h"
#include "cli/exit.h"
#include "cli/files/output_file.h"
#include "cli/terminal/log.h"
#include "cli/terminal/progress.h"

namespace sigmill::cli {

struct Tally {
  // Counts an entry. A fault also goes to standard error, in case nobody reads the records.
  void Count(const Entry& entry, bool succeeded) {
    ++(succeeded ? good : bad);
    weight += entry.weight;
    if (!succeeded) exit = std::max(exit, entry.unreadable ? Exit::kUsage : Exit::kItemFailed);
    if (!succeeded && entry.fault.ok()) ++unexplained;
    if (!entry.fault.ok()) errors.emplace_back(entry.fault.message());
  }

  std::string output;
  std::vector<std::string> errors;
  size_t good = 0;
  size_t bad = 0;
  size_t kept = 0;         // of the good ones, from an earlier run
  size_t unexplained = 0;  // of the bad ones
  uint64_t weight = 0;
  Exit exit = Exit::kOk;
};

// Says the first of a run's errors, and how many more there are.
class ErrorReporter {
 public:
  void Add(const Tally& tally) {
    for (const std::string& error : tally.errors) {
      if (++count_ <= kMost) Say(error);
    }
  }

  void Finish() const {
    if (count_ > kMost) Say(std::to_string(count_ - kMost) + " more errors are in the output");
  }

 private:
  static constexpr size_t kMost = 20;
  size_t count_ = 0;
};

// next() gives an optional Item. work(items) gives a Tally, and runs on another thread. Returns
// the total, without its output.
template <class Next, class Work>
absl::StatusOr<Tally> RunInChunks(Next next, size_t chunk_items, Work work, Output& output,
                                  Progress& progress) {
  constexpr size_t kChunkBytes = size_t{8} << 20;
  const size_t most_in_flight = std::clamp<size_t>(UsableCores(), 3, 12);

  Tally total;
  ErrorReporter errors;
  std::deque<std::future<absl::StatusOr<Tally>>> in_flight;
  for (bool more = true; more || !in_flight.empty();) {
    if (more && in_flight.size() < most_in_flight) {
      std::vector<Item> items;
      items.reserve(chunk_items);
      for (size_t bytes = 0; more && items.size() < chunk_items && bytes < kChunkBytes;) {
        SIGMILL_ASSIGN_OR_RETURN(std::optional<Item> item, next());
        more = item.has_value();
        if (!more) break;
        bytes +=
            item->payload.size() + item->unread_bytes + item->id.size() + item->record_line.size();
        items.push_back(*std::move(item));
      }
      in_flight.push_back(std::async(std::launch::async, [&work, own = std::move(items)]() mutable {
        NameThisThread("chunk");
        return work(std::move(own));
      }));
      continue;
    }
    SIGMILL_ASSIGN_OR_RETURN(const Tally tally, in_flight.front().get());
    in_flight.pop_front();
    {
      const auto hidden = output.on_terminal() ? HideStatus() : std::unique_lock<std::mutex>();
      SIGMILL_RETURN_IF_ERROR(output.Write(tally.output));
    }
    errors.Add(tally);
    total.good += tally.good;
    total.bad += tally.bad;
    total.kept += tally.kept;
    total.unexplained += tally.unexplained;
    total.exit = std::max(total.exit, tally.exit);
    progress.Advance(tally.good + tally.bad, tally.weight);
  }
  if (total.good + total.bad == 0) Say("the input has no items");
  errors.Finish();
  if (total.good == 0 && total.bad > 0 && output.would_replace()) {
    Say("every item failed, so the earlier output stays; the errors are in " + output.draft());
    return total;
  }
  SIGMILL_RETURN_IF_ERROR(output.Commit());
  return total;
}

}  // namespace sigmill::cli
