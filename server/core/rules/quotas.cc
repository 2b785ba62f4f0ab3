#include "server/core/rules/quotas.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/cause.h"
#include "base/text.h"

namespace sigmill::server {

absl::Status Quotas::Take(const Caller& caller, size_t signatures) {
  if (!caller.quota) return absl::OkStatus();
  const auto rate = caller.quota->per_second;
  const auto burst = caller.quota->burst;
  if (std::cmp_greater(signatures, burst)) {
    const absl::Status status =
        ErrorWithCause(Cause::kOverBurst,
                       absl::StrCat("the quota of caller ", Quoted(caller.name), " allows ", burst,
                                    " signatures at once, not ", signatures, "; split the batch"));
    return WithHint(WithHint(status, kLargestBatch, burst), kRetryAfterMs, -1);  // -1 is "never"
  }

  using Seconds = std::chrono::duration<double>;
  const double lacking = buckets_.With(caller.name, [&](auto& buckets) {
    const Clock::time_point now = Clock::now();
    Bucket& bucket = buckets[caller.name];
    const Seconds passed = now - std::exchange(bucket.at, now);
    bucket.used = std::clamp<double>(bucket.used - passed.count() * rate, 0, burst);
    const double over = bucket.used + signatures - burst;
    if (over <= 0) bucket.used += signatures;
    return over;
  });
  if (lacking <= 0) return absl::OkStatus();
  return WithHint(Shed(Cause::kQuota,
                       absl::StrCat("caller ", Quoted(caller.name), " has spent its quota of ",
                                    rate, " signatures a second"),
                       std::chrono::ceil<std::chrono::milliseconds>(Seconds(lacking / rate))),
                  kLargestBatch, burst);
}

void Quotas::GiveBack(const Caller& caller, size_t signatures) {
  if (!caller.quota) return;
  buckets_.With(caller.name, [&](auto& buckets) { buckets[caller.name].used -= signatures; });
}

}  // namespace sigmill::server
