// A token bucket for each caller that has a quota. The buckets last through reloads.
#pragma once

#include <string>
#include <unordered_map>

#include "base/sharded.h"
#include "host/request.h"
#include "server/core/rules/policy.h"

namespace sigmill::server {

class Quotas {
 public:
  // All of them, or none and RESOURCE_EXHAUSTED with its hints (base/retry.h).
  absl::Status Take(const Caller& caller, size_t signatures);

  // For signatures that were not made after all.
  void GiveBack(const Caller& caller, size_t signatures);

 private:
  struct Bucket {
    double used = 0;
    Clock::time_point at;
  };

  Sharded<std::unordered_map<std::string, Bucket>> buckets_;
};

}  // namespace sigmill::server
