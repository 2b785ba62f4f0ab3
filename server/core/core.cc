#include "server/core/core.h"

#include <algorithm>

#include "base/status.h"
#include "server/core/state_events.h"

namespace sigmill::server {

absl::StatusOr<std::unique_ptr<Core>> Core::Start(const Latest<State>& state, Options options) {
  std::unique_ptr<Core> core(new Core(state, options));
  if (!options.audit.file.empty()) {
    const auto find_key = [&state] { return state.get()->SealingKey(); };
    SIGMILL_ASSIGN_OR_RETURN(core->audit_,
                             AuditLog::Open(options.audit, options.engine.log, find_key));
  }
  options.engine.on_batch = [&counts = core->counts_](std::string_view backend, size_t items) {
    counts.WithOwn(
        [&](Counts& own) { own.totals.batch_items[backend].Add(static_cast<double>(items)); });
  };
  SIGMILL_ASSIGN_OR_RETURN(core->engine_, Engine::Start(std::move(options.engine)));
  return core;
}

std::vector<Counts> Core::TakeCounts() {
  std::vector<Counts> taken;
  counts_.WithEach([&](Counts& shard) { taken.push_back(std::exchange(shard, {})); });
  return taken;
}

void Core::NoteReload(const State& before, const State& after) {
  if (audit_ != nullptr) audit_->WriteEvents(EventsBetween(before, after));
}

Memory::Lease Core::NewLease(const Origin& origin) {
  const absl::StatusOr<Access> access = Access::Of(origin, state());
  // Strangers all share one account, however many connections they make.
  return {memory_, access.ok() ? AccountOf(access->caller().name, origin) : 0};
}

bool Core::CanSign() const {
  return MaySign().ok() && std::ranges::any_of(engine_->backends(), &BackendStatus::in_service);
}

}  // namespace sigmill::server
