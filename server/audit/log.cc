#include "server/audit/log.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/cause.h"
#include "base/json.h"
#include "base/status.h"
#include "base/thread_name.h"

namespace sigmill::server {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::milliseconds kMaintenancePeriod{400};
constexpr std::chrono::seconds kSealPeriod{2};
constexpr std::chrono::microseconds kQuickWrite{300};
constexpr int kSlowWriteSpacing = 20;  // so a log that stutters takes 5% of a serving thread

}  // namespace

absl::StatusOr<std::unique_ptr<AuditLog>> AuditLog::Open(const AuditOptions& options, Logger log,
                                                         FindKey find_key) {
  std::unique_ptr<AuditLog> audit(new AuditLog(options, std::move(log), std::move(find_key)));
  SIGMILL_RETURN_IF_ERROR(audit->Start());
  return audit;
}

absl::Status AuditLog::Start() {
  if (!options_.key.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(sealer_, Sealer::Start());
  }
  SIGMILL_RETURN_IF_ERROR(file_.Start());
  if (const absl::Status kept = file_.KeepLastLink(options_.chain_file); !kept.ok()) {
    const std::string fault = absl::StrCat(
        kept.message(), absl::IsAlreadyExists(kept)
                            ? "; a log that two servers write does not verify, so give each its own"
                            : "; without it, or audit.chain_file, a restart may break the chain");
    if (sealer_ || !options_.chain_file.empty()) return absl::FailedPreconditionError(fault);
    log_(Severity::kWarning, fault);
  }
  thread_ = std::thread(&AuditLog::Serve, this);
  return absl::OkStatus();
}

AuditLog::~AuditLog() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void AuditLog::Group::Add(std::string line, Then then) {
  lines.push_back(std::move(line));
  waiters.push_back(std::move(then));
}

void AuditLog::Write(const AuditRecord& record, Then then, std::optional<InlineRunner> run_inline) {
  if (!record.caller) {
    std::unique_lock lock(mutex_);
    if (!unauthenticated_.Note(record.peer, absl::Now())) {
      lock.unlock();
      return then(false);
    }
  }
  if (stalled()) {
    ++lost_;
    return then(false);
  }
  std::string line = CallLine(record);
  std::unique_lock lock(mutex_);
  waiting_.Add(std::move(line), std::move(then));
  if (writing_ || waiting_.waiters.size() > 1) return;  // the next turn has been seen to
  const bool borrow = run_inline && steady_clock::now() >= borrow_from_;
  lock.unlock();
  if (!borrow) return wake_.notify_one();
  (*run_inline)([this] {
    std::unique_lock turn(mutex_);
    if (writing_ || waiting_.waiters.empty()) return;
    TakeTurn(turn, false);
    if (!waiting_.waiters.empty() || reopen_ || closing_) wake_.notify_one();
  });
}

void AuditLog::WriteEvent(std::string line, Then then) {
  if (stalled()) {
    ++lost_;
    return then(false);
  }
  const std::lock_guard lock(mutex_);
  waiting_.Add(std::move(line), std::move(then));
  wake_.notify_one();
}

void AuditLog::WriteEvents(std::vector<std::string> lines) {
  if (stalled()) {
    lost_ += lines.size();
    return;
  }
  const std::lock_guard lock(mutex_);
  for (std::string& line : lines) waiting_.Add(std::move(line));
  wake_.notify_one();
}

void AuditLog::ReopenSoon() {
  {
    const std::lock_guard lock(mutex_);
    reopen_ = true;
  }
  wake_.notify_one();
}

absl::Status AuditLog::UnwrittenStatus() const {
  if (!options_.required) return absl::OkStatus();
  return ErrorWithCause(Cause::kAuditLog, "the audit log cannot be written, so nothing is signed");
}

// A pipe gives up by itself after `timeout`. Nothing can interrupt a write to a disk that hangs.
bool AuditLog::stalled() const {
  const Time since = busy_since_;
  return since < steady_clock::now() - 2 * options_.timeout;
}

bool AuditLog::idle() const {
  const std::lock_guard lock(mutex_);
  return waiting_.waiters.empty() && !writing_;
}

void AuditLog::Serve() {
  NameThisThread("audit-log");
  std::unique_lock lock(mutex_);
  Time next_maintenance = steady_clock::now();
  for (bool last = false; !last;) {
    wake_.wait_until(lock, next_maintenance, [&] {
      return !writing_ && (!waiting_.waiters.empty() || reopen_ || closing_);
    });
    const Time now = steady_clock::now();
    const bool maintain = reopen_ || closing_ || now >= next_maintenance;
    if (maintain) next_maintenance = now + kMaintenancePeriod;
    if (writing_) continue;
    last = closing_;
    TakeTurn(lock, maintain);
  }
}

void AuditLog::TakeTurn(std::unique_lock<std::mutex>& lock, bool maintain) {
  const bool reopen = maintain && std::exchange(reopen_, false);
  if (maintain) {
    const std::string counted =
        unauthenticated_.EndPeriod(closing_ ? absl::InfiniteFuture() : absl::Now());
    if (!counted.empty()) waiting_.Add(counted);
  }
  const bool last = maintain && closing_;
  Group group = std::exchange(waiting_, {});
  writing_ = true;
  const Time start = busy_since_ = steady_clock::now();
  lock.unlock();

  if (maintain) Maintain(reopen);
  WriteGroup(group);
  const bool wrote = !std::exchange(group, {}).lines.empty();
  if (last && sealed_seq_ != 0 && WritePendingEvents() && Seal("stop") && file_.has_incident())
    Seal("stop");

  lock.lock();
  busy_since_ = Time::max();
  writing_ = false;
  const Time end = steady_clock::now();
  if (wrote && end - start >= kQuickWrite) {
    borrow_from_ = std::max(borrow_from_, end + kSlowWriteSpacing * (end - start));
  }
}

void AuditLog::Maintain(bool reopen) {
  absl::Status status = file_.Prepare();
  if (status.ok() && reopen) status = file_.Reopen();
  if (!status.ok()) return NoteFailure(status);
  const bool unsealed = sealed_seq_ != 0 && sealed_seq_ != file_.seq();
  if (unsealed && steady_clock::now() >= sealed_at_ + kSealPeriod) Seal("time");
}

void AuditLog::WriteGroup(Group& group) {
  const bool may_write = WritePendingEvents();
  const uint64_t before = file_.seq();
  if (may_write && !group.lines.empty()) {
    const absl::Status status = file_.Append(group.lines, options_.timeout);
    if (!status.ok()) NoteFailure(status);
  }
  const uint64_t written = file_.seq() - before;
  if (file_.has_incident() && !failed_) WritePendingEvents();
  for (size_t i = 0; i < group.waiters.size(); ++i) {
    if (i >= written) ++lost_;
    group.waiters[i](i < written);
  }
}

// A start, an incident and a gap are marked in the log, before any further line. Returns whether
// those may follow.
bool AuditLog::WritePendingEvents() {
  if (sealer_ && sealed_seq_ == 0 && !Seal("start")) return false;
  if (file_.has_incident() && !WriteOwn(EventLine("file", ""))) return false;
  const uint64_t lost = lost_;
  if (!failed_ && lost == lost_at_last_gap_) return true;
  if (!WriteOwn(EventLine("resumed", absl::StrCat(R"("lost_records":)", lost - lost_at_last_gap_))))
    return false;
  lost_at_last_gap_ = lost;
  failed_ = false;
  log_(Severity::kInfo, "the audit log can be written again");
  return true;
}

bool AuditLog::WriteOwn(std::string line) {
  const absl::Status status = file_.Append({&line, 1}, {});
  if (!status.ok()) NoteFailure(status);
  return status.ok();
}

bool AuditLog::Seal(std::string_view occasion) {
  sealed_at_ = steady_clock::now();
  const absl::StatusOr<keys::KeyVersion> key = find_key_();
  if (!key_failing_.exchange(!key.ok()) && !key.ok()) {
    log_(Severity::kError, absl::StrCat("the audit log is not sealed: ", key.status().message()));
  }
  if (!key.ok()) return false;
  std::string line =
      EventLine("seal", absl::StrCat(R"("occasion":)", JsonString(occasion), R"(,"key":)",
                                     JsonString(key->name), R"(,"key_version":)", key->version,
                                     R"(,"kid":)", JsonString(key->kid)));
  const absl::Status status =
      file_.Append({&line, 1}, options_.timeout, [&](const Link& previous, std::string& open) {
        return At("the audit log's seal", sealer_->Seal(*key->pair, previous, open));
      });
  status.ok() ? void(sealed_seq_ = file_.seq()) : NoteFailure(status);
  return status.ok();
}

void AuditLog::NoteFailure(const absl::Status& status) {
  if (failed_.exchange(true)) return;
  log_(Severity::kError,
       absl::StrCat(status.message(), options_.required ? "; nothing is signed until it can be"
                                                        : "; signing goes on"));
}

}  // namespace sigmill::server
