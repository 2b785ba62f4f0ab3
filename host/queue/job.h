// A request while the engine has it.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "host/request.h"

namespace sigmill {

struct Job {
  [[nodiscard]] bool signs() const { return std::holds_alternative<SignRequest>(request); }

  Request request;
  Scheduling scheduling;
  Done done;
  Algorithm algorithm;
  const void* key;  // tells its key from others
  size_t items;
  size_t bytes;
  Clock::time_point admitted;

  std::mutex making_buffer;  // for the signatures, when a worker first takes some items

  // Guarded by the queue.
  std::optional<Clock::time_point> started;
  size_t unanswered;
  std::vector<std::pair<size_t, size_t>> given_back;  // the first and the count of each slice
  Outcome outcome;
};

// Some of a job's items.
struct Slice {
  [[nodiscard]] const SignRequest& signing() const { return std::get<SignRequest>(job->request); }
  [[nodiscard]] const VerifyRequest& verifying() const {
    return std::get<VerifyRequest>(job->request);
  }
  [[nodiscard]] auto to_sign() const { return signing().items.subspan(first, count); }
  [[nodiscard]] auto to_verify() const { return verifying().items.subspan(first, count); }
  [[nodiscard]] MutableBytes signatures() const {
    const size_t size = SignatureBytes(job->algorithm);
    return {job->outcome.signatures.get() + first * size, count * size};
  }

  // Splits off its first items.
  Slice TakeFront(size_t items) {
    first += items;
    count -= items;
    return {job, first - items, items};
  }

  std::shared_ptr<Job> job;
  size_t first;
  size_t count;
};

// What a worker runs is never empty, and all of one kind and parameter set.
using Batch = std::vector<Slice>;

inline size_t CountItems(const Batch& batch) {
  size_t items = 0;
  for (const Slice& slice : batch) items += slice.count;
  return items;
}

}  // namespace sigmill
