// What all calls share, whichever door they came through. A door makes a Call for each request.
#pragma once

#include <memory>

#include "host/engine.h"
#include "keys/directory/change.h"
#include "server/audit/log.h"
#include "server/core/counting/counts.h"
#include "server/core/memory.h"
#include "server/core/open_streams.h"
#include "server/core/rules/quotas.h"
#include "server/core/state.h"
#include "server/core/task_thread.h"

namespace sigmill::server {

class Core {
 public:
  // It returns once the server's state has the change. If it fails after the change has been
  // stored, `changed` says so all the same.
  using ChangeKey = std::function<absl::Status(const keys::Change&, keys::Changed& changed)>;

  struct Options {
    EngineOptions engine;
    AuditOptions audit;
    size_t streams_per_caller = 128;
    size_t memory_bytes = SIZE_MAX / 4;  // for calls
    ChangeKey change_key = {};           // without it, callers cannot change keys
  };

  // `state` must outlive it, and it must outlive every call.
  static absl::StatusOr<std::unique_ptr<Core>> Start(const Latest<State>& state, Options options);

  [[nodiscard]] bool CanSign() const;

  [[nodiscard]] std::shared_ptr<const State> state() const { return state_.get(); }
  [[nodiscard]] const Engine& engine() const { return *engine_; }
  [[nodiscard]] const AuditLog* audit() const { return audit_.get(); }  // null if there is none
  [[nodiscard]] const Memory& memory() const { return memory_; }
  OpenStreams& streams() { return streams_; }
  [[nodiscard]] const OpenStreams& streams() const { return streams_; }

  // What has happened since this was last called, as each thread has counted it.
  std::vector<Counts> TakeCounts();

  // For what outlasts one Call, or has none. It holds nothing yet.
  Memory::Lease NewLease(const Origin& origin);

  [[nodiscard]] bool changing_a_key() const { return !key_changes_.idle(); }

  // Before `after` is published.
  void NoteReload(const State& before, const State& after);

  void ReopenAuditLog() {
    if (audit_ != nullptr) audit_->ReopenSoon();
  }

 private:
  friend class Call;

  Core(const Latest<State>& state, const Options& options)
      : state_(state),
        memory_(options.memory_bytes),
        streams_(state, options.streams_per_caller),
        change_key_(options.change_key) {}

  // Who shares the queue and the memory with whom. Where there are no callers, connections do.
  static uint64_t AccountOf(const std::string& caller, const Origin& origin) {
    return std::hash<std::string>()(caller.empty() ? origin.peer : caller);
  }

  // UNAVAILABLE while the audit log is required, and cannot be written.
  [[nodiscard]] absl::Status MaySign() const {
    return audit_ != nullptr ? audit_->MaySign() : absl::OkStatus();
  }

  void CountDropped(Drop why, size_t items) {
    counts_.WithOwn([&](Counts& own) { own.items_dropped[why] += items; });
  }

  const Latest<State>& state_;
  Sharded<Counts> counts_;
  Memory memory_;
  Quotas quotas_;
  OpenStreams streams_;
  std::unique_ptr<AuditLog> audit_;
  const ChangeKey change_key_;
  TaskThread key_changes_{"key-changes", "changes to keys", 32};  // which wait for a disk
  TaskThread large_replies_{"large-replies", "large replies", 256};
  std::unique_ptr<Engine> engine_;  // last, since its threads use the rest until it has ended
};

}  // namespace sigmill::server
