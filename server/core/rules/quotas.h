// A token bucket for each caller that has a quota. The buckets last through reloads.
#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "host/request.h"
#include "server/core/rules/policy.h"

namespace sigmill::server {

class Quotas {
 public:
  // For all the calls of one group. It holds the lock from its first need of it on.
  class Till {
   public:
    explicit Till(Quotas& quotas) : quotas_(quotas), lock_(quotas.mutex_, std::defer_lock) {}

    // All of them, or none and RESOURCE_EXHAUSTED with its hints (base/retry.h).
    absl::Status Take(const Caller& caller, size_t signatures);

   private:
    Quotas& quotas_;
    std::unique_lock<std::mutex> lock_;
  };

  // For signatures that were not made after all.
  void GiveBack(const Caller& caller, size_t signatures);

 private:
  struct Bucket {
    double used = 0;
    Clock::time_point at;
  };

  std::mutex mutex_;
  std::unordered_map<std::string, Bucket> buckets_;
};

}  // namespace sigmill::server
