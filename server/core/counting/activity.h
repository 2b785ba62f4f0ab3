// What calls have done in some stretch of time: in all, for whom, and why they were refused.
//
// Its size is bounded by the configuration and the key directory. The one thing in it that a caller
// chooses is the name of a key that was refused, and only a few of those are kept.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "base/cause.h"
#include "server/audit/record.h"
#include "server/core/counting/latencies.h"

namespace sigmill::server {

struct Mean {
  void Add(const Mean& more) {
    sum += more.sum;
    count += more.count;
  }

  double sum = 0;
  uint64_t count = 0;
};

struct CallCounts {
  void Merge(const CallCounts& more);

  uint64_t calls = 0;
  uint64_t items = 0;  // a call without any counts as one, here and among those refused
  uint64_t refused_calls = 0;
  uint64_t refused_items = 0;
  uint64_t signatures = 0;  // that were released
};

// Of the server as a whole.
struct Totals {
  void Merge(const Totals& more);

  CallCounts calls;
  std::array<uint64_t, kCauses.size()> refused_items = {};
  std::map<std::string_view, uint64_t> signatures;  // that each back end has made
  uint64_t verifications = 0;
  Latencies signing_time;
  Mean queue_time;
  Mean compute_time;
  std::map<std::string_view, Mean> batch_items;
};

// Of one caller, for one cause.
class Refusals {
 public:
  struct Count {
    uint64_t calls = 0;
    uint64_t items = 0;  // with those of batches that went on
    absl::Time last_seen = absl::InfinitePast();
  };
  using Key = std::optional<std::string>;  // nothing for all that have no place of their own

  void Add(const Key& key, const Count& more);
  [[nodiscard]] Count total() const;
  [[nodiscard]] const std::map<Key, Count>& by_key() const { return by_key_; }

 private:
  std::map<Key, Count> by_key_;
};

using ByCaller = absl::flat_hash_map<std::string, CallCounts>;

struct Activity {
  // `seconds` is given if the call has signed.
  void AddCall(const AuditRecord& call, std::optional<double> seconds);
  void Merge(const Activity& more);

  Totals totals;

  // Strangers, and the callers of a server that knows none, have the empty name.
  ByCaller callers;
  std::map<std::pair<std::string, Cause>, Refusals> refusals;

  absl::flat_hash_map<std::string, uint64_t> signatures_by_key;
};

}  // namespace sigmill::server
