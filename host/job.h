// A request while the engine has it.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "host/request.h"

namespace sigmill {

struct Job {
  Request request;
  Terms terms;
  Done done;
  Algorithm algorithm;
  size_t items;
  size_t bytes;
  Clock::time_point admitted;

  // Guarded by the queue.
  std::optional<Clock::time_point> started;
  size_t unanswered;
  Outcome outcome;
};

// Some of a job's items.
struct Slice {
  std::shared_ptr<Job> job;
  size_t first;
  size_t count;
};

// Never empty, and all of one kind and parameter set.
using Batch = std::vector<Slice>;

inline size_t CountItems(const Batch& batch) {
  size_t items = 0;
  for (const Slice& slice : batch) items += slice.count;
  return items;
}

}  // namespace sigmill
