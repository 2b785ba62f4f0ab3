// What calls have done in some stretch of time. The metrics, the history and the dashboard all read
// these counts.
//
// Its size is bounded by the configuration and the key directory. The one thing in it that a caller
// chooses is the name of a key that was refused, and only a few of those are kept.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "base/cause.h"
#include "host/request.h"
#include "server/audit/record.h"
#include "server/core/counting/histogram.h"
#include "server/core/method.h"

namespace sigmill::server {

struct CallCounts {
  void Merge(const CallCounts& more);

  uint64_t calls = 0;
  uint64_t items = 0;  // a call without any counts as one, here and among those refused
  uint64_t refused_calls = 0;
  uint64_t refused_items = 0;
  uint64_t signatures = 0;  // that were released
  uint64_t verifications = 0;
};

// Where the time of a call that signs or verifies goes.
enum Stage : uint8_t { kWaiting, kSigning, kAuditing, kSending };
inline constexpr std::array kStageNames = {"waiting", "signing", "audit", "sending"};
using StageTimes = std::array<Clock::duration, kStageNames.size()>;

inline double Seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

// Of the server as a whole.
struct Totals {
  void Merge(const Totals& more);

  CallCounts calls;
  std::array<uint64_t, kCauses.size()> refused_items = {};
  std::map<std::string_view, uint64_t> signatures;  // that each back end has made
  uint64_t verifications = 0;
  Latencies signing_time;
  Times queue_time;
  Times compute_time;
  std::map<std::string_view, Sizes> batch_items;  // by back end
  StageTimes stages = {};
  uint64_t staged_calls = 0;
  uint64_t sent_bytes = 0;  // of those calls' replies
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

// Why items have reached no back end.
enum class Drop : uint8_t { kQueueFull, kQuota, kDeadline, kCancelled };

struct Counts {
  // Whether it is signing, the key's name, its parameter set, and the back end. The name is empty
  // for a public key that the caller sent.
  using WorkKind = std::tuple<bool, std::string, Algorithm, std::string_view>;

  // `signs` if the engine was given something to sign, and `verifies` likewise.
  void AddCall(Method method, const AuditRecord& call, bool signs, Clock::duration time,
               bool verifies = false);

  // Once the reply to such a call has left.
  void AddReply(const StageTimes& stages, size_t bytes, size_t connection);

  // `undone` items reached no back end.
  void AddWork(bool signing, const std::string& key, Algorithm algorithm, size_t undone,
               const Outcome& outcome);

  void Merge(const Counts& more);

  Totals totals;

  // Unknown callers, and those of a server that knows none, have the empty name.
  ByCaller callers;
  std::map<std::pair<std::string, Cause>, Refusals> refusals;

  std::map<std::pair<Method, absl::StatusCode>, uint64_t> calls;
  std::map<Method, Times> call_times;  // of those that succeed, since refusals are quick
  absl::flat_hash_map<WorkKind, uint64_t> items_done;
  std::map<Drop, uint64_t> items_dropped;
  uint64_t items_failed = 0;  // one by one

  // By a hash of its peer. Merge leaves these out, since they would pile up.
  absl::flat_hash_map<size_t, uint64_t> sent_by_connection;
};

}  // namespace sigmill::server
