#include "server/core/rules/quotas.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/cause.h"
#include "base/text.h"

namespace sigmill::server {

absl::Status Quotas::Till::Take(const Caller& caller, size_t signatures) {
  if (!caller.quota) return absl::OkStatus();
  const auto [rate, burst] = *caller.quota;
  if (std::cmp_greater(signatures, burst)) {
    const absl::Status status = Because(
        Cause::kQuota, absl::StrCat("the quota of caller ", Quoted(caller.name), " allows ", burst,
                                    " signatures at once, not ", signatures, "; split the batch"));
    return WithHint(WithHint(status, kLargestBatch, burst), kRetryAfterMs, -1);  // -1 is "never"
  }

  using Seconds = std::chrono::duration<double>;
  if (!lock_) lock_.lock();
  const Clock::time_point now = Clock::now();
  Bucket& bucket = quotas_.buckets_[caller.name];
  const Seconds passed = now - std::exchange(bucket.at, now);
  bucket.used = std::clamp<double>(bucket.used - passed.count() * rate, 0, burst);
  const double lacking = bucket.used + signatures - burst;
  if (lacking <= 0) {
    bucket.used += signatures;
    return absl::OkStatus();
  }
  return WithHint(Shed(Cause::kQuota,
                       absl::StrCat("caller ", Quoted(caller.name), " has spent its quota of ",
                                    rate, " signatures a second"),
                       std::chrono::ceil<std::chrono::milliseconds>(Seconds(lacking / rate))),
                  kLargestBatch, burst);
}

void Quotas::GiveBack(const Caller& caller, size_t signatures) {
  if (!caller.quota) return;
  const std::lock_guard lock(mutex_);
  buckets_[caller.name].used -= signatures;
}

}  // namespace sigmill::server
