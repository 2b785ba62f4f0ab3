// The audit log. One thread at a time writes, and all lines that come meanwhile go out together in
// the next write. It has a thread of its own, so a slow disk holds up only the calls that wait for
// their lines. While writes are quick, waking that thread costs more than they do, so the caller's
// thread writes.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/log.h"
#include "keys/directory/directory.h"
#include "server/audit/chained_file.h"
#include "server/audit/record.h"
#include "server/audit/seal.h"
#include "server/audit/unauthenticated.h"

namespace sigmill::server {

struct AuditOptions {
  std::string file;  // empty for none, and - for standard output
  std::string chain_file = {};
  std::string key = {};  // that seals it
  bool digests = false;
  bool sync = false;
  bool required = true;

  // A log that takes nothing for this long counts as failing, so that calls cannot pile up behind
  // it.
  std::chrono::milliseconds timeout{2000};
};

class AuditLog {
 public:
  // Whether the kernel has the line. It is called on any thread, and must not wait.
  using Then = std::function<void(bool written)>;

  // The version of the options' key that signs now.
  using FindKey = std::function<absl::StatusOr<keys::KeyVersion>()>;

  static absl::StatusOr<std::unique_ptr<AuditLog>> Open(const AuditOptions& options, Logger log,
                                                        FindKey find_key = {});

  // Writes all that it has been given first.
  ~AuditLog();

  // Takes a task that is quick as a rule, but may block, and runs it soon.
  using InlineRunner = absl::FunctionRef<void(std::function<void()>)>;

  void Write(const AuditRecord& record, Then then,
             std::optional<InlineRunner> run_inline = std::nullopt);

  // For what EventLine has made.
  void WriteEvent(std::string line, Then then);
  void WriteEvents(std::vector<std::string> lines);

  // It also does so by itself, when its file has been moved.
  void ReopenSoon();

  // What a call that signs gets if its line is not written. It is OK unless the log is required.
  [[nodiscard]] absl::Status UnwrittenStatus() const;
  [[nodiscard]] absl::Status MaySign() const {
    return failing() ? UnwrittenStatus() : absl::OkStatus();
  }

  [[nodiscard]] bool wants_digests() const { return options_.digests; }
  [[nodiscard]] bool failing() const { return failed_ || stalled(); }
  [[nodiscard]] bool stalled() const;  // its disk does not answer
  [[nodiscard]] bool idle() const;     // it has written all that it was given
  [[nodiscard]] bool seals() const { return sealer_.has_value(); }
  [[nodiscard]] bool key_failing() const { return key_failing_; }
  [[nodiscard]] uint64_t lost_records() const { return lost_; }

 private:
  using Time = std::chrono::steady_clock::time_point;

  struct Group {
    void Add(std::string line, Then then = [](bool /*written*/) {});

    std::vector<std::string> lines;
    std::vector<Then> waiters;
  };

  AuditLog(const AuditOptions& options, Logger log, FindKey find_key)
      : options_(options),
        log_(std::move(log)),
        find_key_(std::move(find_key)),
        file_(options.file, options.sync) {}

  absl::Status Start();
  void Serve();
  void TakeTurn(std::unique_lock<std::mutex>& lock, bool maintain);

  // For the thread whose turn it is.
  void Maintain(bool reopen);
  void WriteGroup(Group& group);
  bool WritePendingEvents();
  bool WriteOwn(std::string line);
  bool Seal(std::string_view occasion);
  void NoteFailure(const absl::Status& status);

  const AuditOptions options_;
  const Logger log_;
  const FindKey find_key_;
  ChainedFile file_;
  std::optional<Sealer> sealer_;
  uint64_t sealed_seq_ = 0;  // until the first seal of this run
  Time sealed_at_;
  uint64_t lost_at_last_gap_ = 0;

  std::atomic<bool> failed_ = false;
  std::atomic<bool> key_failing_ = false;
  std::atomic<uint64_t> lost_ = 0;
  std::atomic<Time> busy_since_ = Time::max();

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  Group waiting_;
  UnauthenticatedCalls unauthenticated_;
  bool writing_ = false;
  Time borrow_from_;  // a slow write keeps the next ones off the serving threads
  bool reopen_ = false;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace sigmill::server
