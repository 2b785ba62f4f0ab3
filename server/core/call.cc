#include "server/core/call.h"

#include "absl/strings/str_cat.h"
#include "base/cause.h"
#include "base/limits.h"
#include "base/status.h"
#include "keys/formats/jwt.h"

namespace sigmill::server {
namespace {

Algorithm AlgorithmOf(const SignRequest& request) { return request.key->algorithm(); }
Algorithm AlgorithmOf(const VerifyRequest& request) { return request.key->algorithm; }

}  // namespace

Call::~Call() {
  if (released_) return;
  const absl::Status cancelled = absl::CancelledError("the stream ended before this reply");
  if (core_.audit_ != nullptr) Log(cancelled, [](bool /*written*/) {});
  Count(cancelled);
}

absl::Status Call::Identify() {
  absl::StatusOr<Access> access = Access::Of(*origin_, core_.state());
  if (!access.ok()) record_.expired_caller = OwnerOfExpired(access.status());
  SIGMILL_ASSIGN_OR_RETURN(access_, std::move(access));
  record_.caller = access_->caller().name;
  record_.credential = access_->credential().label;
  account_ = Core::AccountOf(access_->caller().name, *origin_);
  memory_.emplace(core_.memory_, account_);
  return absl::OkStatus();
}

void Call::NoteKey(const KeyName& key) {
  constexpr size_t kLongerThanAnyName = 128;
  record_.key = key.name.substr(0, kLongerThanAnyName);
  record_.key_version = key.version;
}

template <class Kind, class... Arguments>
Kind* Call::Begin(const Arguments&... arguments) {
  const bool digests = core_.audit_ != nullptr && core_.audit_->wants_digests();
  work_ = std::make_unique<Kind>(record_, digests, arguments...);
  return static_cast<Kind*>(work_.get());
}

absl::StatusOr<Signing*> Call::AdmitSigning(const KeyName& key, bool deterministic, size_t items) {
  NoteKey(key);
  record_.count = items;
  record_.deterministic = deterministic;
  SIGMILL_ASSIGN_OR_RETURN(const SigningGrant grant, access_.value().ToSign(key, deterministic));
  record_.key_version = grant.key->version;
  return Begin<Signing>(grant, deterministic);
}

absl::StatusOr<Issuing*> Call::AdmitIssuing(const KeyName& key, const std::string& type,
                                            size_t items) {
  NoteKey(key);
  record_.count = items;
  SIGMILL_ASSIGN_OR_RETURN(const SigningGrant grant, access_.value().ToSignJwt(key));
  record_.key_version = grant.key->version;
  SIGMILL_RETURN_IF_ERROR(keys::CheckJwtType(type));
  return Begin<Issuing>(grant, type);
}

absl::StatusOr<Verifying*> Call::AdmitVerifying(const KeyName& key, size_t items) {
  NoteKey(key);
  record_.count = items;
  SIGMILL_ASSIGN_OR_RETURN(const KeyVersions versions, access_.value().ToVerify(key));
  record_.key_version = versions[0]->version;
  return Begin<Verifying>(versions);
}

absl::StatusOr<Verifying*> Call::AdmitVerifying(Bytes public_key, size_t items) {
  record_.count = items;
  SIGMILL_RETURN_IF_ERROR(access_.value().ToVerifyUnderOwnKey());
  return Begin<Verifying>(public_key);
}

absl::StatusOr<const keys::KeyVersion*> Call::AdmitPublicKey(const KeyName& key) {
  NoteKey(key);
  SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* const version,
                           access_.value().ToUse(Permission::kPublicKey, key));
  record_.key_version = version->version;
  return version;
}

absl::StatusOr<const keys::Key*> Call::AdmitWholeKey(Permission permission,
                                                     const std::string& key) {
  NoteKey({key});
  return access_.value().ToUseWhole(permission, key);
}

absl::StatusOr<const keys::Changed*> Call::AdmitChange(keys::Change change) {
  NoteKey({change.name, change.version});
  SIGMILL_RETURN_IF_ERROR(access_.value().ToChange(change.name));
  if (!core_.change_key_) return absl::UnimplementedError("the server runs without --manage-keys");
  SIGMILL_RETURN_IF_ERROR(keys::CheckKeyName(change.name));
  if (change.request_id.size() > limits::kIdBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the request's id may have ", limits::kIdBytes, " bytes at most"));
  }
  // Each caller has ids of its own.
  if (!change.request_id.empty()) change.request_id += '\0' + access_->caller().name;
  change_ = std::make_unique<Changing>(std::move(change));
  return &change_->result;
}

absl::StatusOr<const keys::Key*> Call::AdmitDescribing(const std::string& key) {
  NoteKey({key});
  return access_.value().ToDescribe(key);
}

absl::StatusOr<const keys::KeyVersion*> Call::AdmitDescribing(const KeyName& key) {
  SIGMILL_RETURN_IF_ERROR(AdmitDescribing(key.name).status());
  return access_->state().keys->Find(key.name, key.version, keys::Use::kInspect);
}

std::vector<const Call::Listed*> Call::AdmitListing(const std::string& after) const {
  const auto& all = access_.value().state().keys->keys();
  std::vector<const Listed*> visible;
  for (auto key = all.upper_bound(after); key != all.end(); ++key) {
    if (access_->caller().MayUse(key->first)) visible.push_back(&*key);
  }
  return visible;
}

absl::Status Call::CheckRoom(const Signing& signing, size_t reply_bytes) {
  const size_t items = record_.count;
  if (items == 0) return absl::OkStatus();
  absl::Status room = core_.engine_->CheckRoom(
      OwnScheduling({}), {items, items * SignatureBytes(signing.algorithm())});
  if (!room.ok()) core_.CountDropped(Drop::kQueueFull, items);
  return room.ok() ? memory().Reserve(memory().bytes() + reply_bytes) : room;
}

absl::Status Call::BuildReply(size_t bytes, std::function<void()> build) {
  SIGMILL_RETURN_IF_ERROR(memory().Reserve(memory().bytes() + bytes));
  bytes <= Memory::kSmallBytes ? build() : void(build_reply_ = std::move(build));
  return absl::OkStatus();
}

void Call::Run(std::span<Admitted> group) {
  Submit(group, [](Admitted& shed, const absl::Status& why) {
    Call& call = *shed.call;
    call.core_.CountDropped(Drop::kQueueFull, call.submitted_);
    call.Proceed(why, std::move(shed.next));
  });
}

void Call::Run(Scheduling scheduling, Next next) {
  Admitted one = {this, std::move(scheduling), std::move(next)};
  Run({&one, 1});
}

std::optional<std::chrono::milliseconds> Call::RunUnlessFull(Scheduling scheduling, Next next) {
  // It may have waited through a reload.
  if (const absl::Status allowed = Readmit(); !allowed.ok()) {
    Proceed(allowed, std::move(next));
    return std::nullopt;
  }
  Admitted one = {this, std::move(scheduling), std::move(next)};
  std::optional<std::chrono::milliseconds> wait;
  Submit({&one, 1}, [&](Admitted& /*shed*/, const absl::Status& why) {
    wait.emplace(Hint(why, kRetryAfterMs).value_or(0));
  });
  return wait;
}

Scheduling Call::OwnScheduling(Scheduling scheduling) const {
  scheduling.caller = account_;
  scheduling.deadline = origin_->deadline;
  scheduling.merged = origin_->merged;
  return scheduling;
}

// `full` gets those for which the queue has no room. Every other outcome goes to the call's `next`.
void Call::Submit(std::span<Admitted> group,
                  absl::FunctionRef<void(Admitted&, const absl::Status&)> full) {
  Core& core = group[0].call->core_;
  absl::InlinedVector<Submission, 2> work;
  absl::InlinedVector<Admitted*, 2> owners;
  for (Admitted& admitted : group) {
    if (std::optional<Submission> prepared = admitted.call->Prepare(admitted)) {
      work.push_back(*std::move(prepared));
      owners.push_back(&admitted);
    }
  }

  size_t charged = 0;
  const absl::Status may_sign = core.MaySign();
  for (size_t i = 0; i < work.size(); ++i) {
    Call& call = *owners[i]->call;
    absl::Status status = call.signs_ ? may_sign : absl::OkStatus();
    if (status.ok() && call.signs_) status = call.Charge();
    if (status.ok()) {
      if (charged != i) work[charged] = std::move(work[i]);
      owners[charged++] = owners[i];
    } else {
      call.Proceed(status, owners[i]->next);
    }
  }

  if (charged != 0) core.engine_->Submit({work.data(), charged});
  for (size_t i = 0; i < charged; ++i) {
    const absl::Status& taken = work[i].submit_status;
    if (taken.ok()) continue;
    Call& call = *owners[i]->call;
    call.Refund(call.submitted_);
    absl::IsResourceExhausted(taken) ? full(*owners[i], taken)
                                     : call.Proceed(taken, owners[i]->next);
  }
}

// Nothing if the engine is not needed, and the call has gone on.
std::optional<Submission> Call::Prepare(Admitted& admitted) {
  if (change_ != nullptr) {
    SendChange(admitted);
    return std::nullopt;
  }
  if (build_reply_) {
    RunOn(core_.large_replies_, admitted, [this] {
      build_reply_();
      return absl::OkStatus();
    });
    return std::nullopt;
  }
  std::optional<Request> request = work_ != nullptr ? work_->ForEngine() : std::nullopt;
  if (!request) {
    Proceed(absl::OkStatus(), admitted.next);
    return std::nullopt;
  }
  signs_ = std::holds_alternative<SignRequest>(*request);
  submitted_ = std::visit([](const auto& kind) { return kind.items.size(); }, *request);
  const Algorithm algorithm = std::visit([](const auto& r) { return AlgorithmOf(r); }, *request);
  // The scheduling is needed again only to verify under a further version.
  auto done = [this, algorithm, next = admitted.next,
               again = signs_ ? nullptr : std::make_shared<Scheduling>(admitted.scheduling)](
                  const Outcome& outcome) mutable {
    EndStage(kWaiting);
    stages_[kWaiting] -= outcome.compute_time;
    stages_[kSigning] += outcome.compute_time;
    size_t undone = submitted_;
    for (const Outcome::Share& share : outcome.shares) undone -= share.items;
    if (undone != 0) Refund(undone);
    core_.counts_.WithOwn(
        [&](Counts& own) { own.AddWork(signs_, record_.key, algorithm, undone, outcome); });
    if (!outcome.status.ok() || !work_->TakeOutcome(outcome)) {
      return Proceed(outcome.status, std::exchange(next, nullptr));
    }
    executor_.Post([this, again, next = std::exchange(next, nullptr)] { Run(*again, next); });
  };
  return Submission{*std::move(request), std::move(done),
                    OwnScheduling(std::move(admitted.scheduling))};
}

void Call::RunOn(TaskThread& thread, const Admitted& admitted, std::function<absl::Status()> task) {
  const absl::Status sent = thread.Send([this, own = admitted, task = std::move(task)]() mutable {
    const bool gone = own.scheduling.cancelled && own.scheduling.cancelled();
    const absl::Status done = gone ? absl::CancelledError("the caller has gone") : task();
    Proceed(done, std::exchange(own.next, nullptr));
  });
  if (!sent.ok()) Proceed(sent, admitted.next);
}

// That the log takes a line is known only once it has, so a change has one before it is made. Not
// even a failing audit log holds up a revocation.
void Call::SendChange(const Admitted& admitted) {
  const auto send = [this, admitted](bool logged) {
    if (logged || core_.audit_->UnwrittenStatus().ok()) {
      return RunOn(core_.key_changes_, admitted, [this] { return MakeChange(); });
    }
    Proceed(
        ErrorWithCause(Cause::kAuditLog, "the audit log cannot be written, so no key is changed"),
        admitted.next);
  };
  const keys::Change& asked = change_->asked;
  if (core_.audit_ == nullptr || asked.revokes()) return send(true);
  record_.peer = origin_->peer;
  core_.audit_->WriteEvent(ChangeLine(record_, asked.verb()),
                           [this, own = std::function(send)](bool written) mutable {
                             executor_.Post(std::bind_front(std::exchange(own, nullptr), written));
                           });
}

// After any wait.
absl::Status Call::MakeChange() {
  auto& [asked, result] = *change_;
  SIGMILL_ASSIGN_OR_RETURN(const Access now, Access::Of(*origin_, core_.state()));
  SIGMILL_RETURN_IF_ERROR(now.ToChange(asked.name));
  absl::Status status = core_.change_key_(asked, result);
  if (result.made) record_.change = keys::Change{result.kind}.verb();
  if (result.version != 0) record_.key_version = result.version;
  return status;
}

absl::Status Call::Charge() {
  absl::Status taken = core_.quotas_.Take(access_->caller(), submitted_);
  if (!taken.ok()) core_.CountDropped(Drop::kQuota, submitted_);
  return taken;
}

void Call::Refund(size_t signatures) {
  if (signs_) core_.quotas_.GiveBack(access_->caller(), signatures);
}

void Call::Proceed(const absl::Status& status, Next next) {
  executor_.Post([status, next = std::move(next)] { next(status); });
}

// Credentials can expire without a reload, so the caller is identified anew in any case.
absl::Status Call::Readmit() const {
  if (work_ == nullptr) return absl::OkStatus();
  SIGMILL_ASSIGN_OR_RETURN(const Access now, Access::Of(*origin_, core_.state()));
  return &now.state() == &access_->state() ? absl::OkStatus() : work_->Readmit(now);
}

void Call::Release(absl::Status outcome, Next next) {
  released_ = true;
  Next answer = [this, next = std::move(next)](const absl::Status& status) {
    Answer(status, next);
  };
  if (core_.audit_ == nullptr) return Proceed(outcome, std::move(answer));
  if (outcome.ok()) outcome = Readmit();
  if (outcome.ok() && work_ != nullptr) work_->RecordResults();
  EndStage(kSending);
  auto logged = [this, outcome, answer = std::move(answer)](bool written) mutable {
    if (signs_ && !written) outcome.Update(core_.audit_->UnwrittenStatus());
    Proceed(outcome, std::exchange(answer, nullptr));
  };
  const auto run_inline = [&executor = executor_](std::function<void()> task) {
    executor.RunBlocking(std::move(task));
  };
  Log(outcome, std::move(logged),
      executor_.may_block() ? std::optional<AuditLog::InlineRunner>(run_inline) : std::nullopt);
}

void Call::Log(const absl::Status& outcome, AuditLog::Then then,
               std::optional<AuditLog::InlineRunner> run_inline) {
  record_.method = MethodName(method_);
  record_.peer = origin_->peer;
  record_.outcome = outcome;
  core_.audit_->Write(record_, std::move(then), run_inline);
}

void Call::EndStage(Stage stage) {
  const Clock::time_point now = Clock::now();
  stages_[stage] += now - std::exchange(timed_until_, now);
}

Call::Sending::Sending(const Call& call, size_t reply_bytes)
    : counts_(call.submitted_ != 0 && call.record_.outcome.ok() ? &call.core_.counts_ : nullptr),
      stages_(call.stages_),
      since_(call.timed_until_),
      bytes_(reply_bytes),
      connection_(std::hash<std::string>()(call.origin_->peer)) {}

Call::Sending::~Sending() {
  if (counts_ == nullptr) return;
  stages_[kSending] += Clock::now() - since_;
  counts_->WithOwn([&](Counts& own) { own.AddReply(stages_, bytes_, connection_); });
}

void Call::Count(const absl::Status& outcome) {
  record_.outcome = outcome;
  const Clock::duration time = Clock::now() - start_;
  core_.counts_.WithOwn([&](Counts& own) {
    own.AddCall(method_, record_, signs_, time, submitted_ != 0 && !signs_);
  });
}

// The audit log's disk may have taken any time, so the last word is spoken here.
void Call::Answer(const absl::Status& logged, const Next& next) {
  if (core_.audit_ != nullptr) EndStage(kAuditing);
  const absl::Status outcome = logged.ok() ? Readmit() : logged;
  if (outcome != logged && core_.audit_ != nullptr) {
    record_.withdrawn = true;
    Log(outcome, [](bool /*written*/) {});
  }
  if (!outcome.ok() && work_ != nullptr) work_->Withhold();
  Count(outcome);
  next(outcome);
}

}  // namespace sigmill::server
