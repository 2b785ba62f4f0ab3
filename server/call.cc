#include "server/call.h"

#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "host/engine.h"
#include "server/quotas.h"

namespace sigmill::server {

absl::StatusOr<const Caller*> Identify(const Origin& origin, const State& state) {
  if (state.policy->open) return &Policy::Anyone();
  SIGMILL_ASSIGN_OR_RETURN(const std::optional<Sha256Digest> token, origin.token);
  if (token) return state.policy->ByToken(*token, absl::Now());
  if (origin.certificates.empty() || state.tls == nullptr) {
    return absl::UnauthenticatedError("the call has no bearer token and no client certificate");
  }
  SIGMILL_ASSIGN_OR_RETURN(const auto names, state.tls->NamesOf(origin.certificates, absl::Now()));
  return state.policy->ByCertificate(names);
}

Call::Call(const Backing& backing, Method method, std::shared_ptr<const Origin> origin)
    : backing_(backing),
      method_(method),
      origin_(std::move(origin)),
      state_(backing.reloader.state()) {}

Call::~Call() {
  if (!concluded_) {
    Conclude(absl::CancelledError("the stream ended before this reply")).IgnoreError();
  }
}

absl::Status Call::Authenticate() {
  SIGMILL_ASSIGN_OR_RETURN(caller_, Identify(*origin_, *state_));
  return absl::OkStatus();
}

absl::Status Call::NameKey(const std::string& key) {
  constexpr size_t kLongerThanAnyName = 128;
  record_.key = key.substr(0, kLongerThanAnyName);
  rules_ = &state_->policy->RulesOf(key);
  return key.empty() ? absl::InvalidArgumentError("the request names no key") : absl::OkStatus();
}

absl::StatusOr<const keys::KeyVersion*> Call::FindKey(const std::string& key, uint32_t version,
                                                      keys::Use use) {
  SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* found, state_->keys->Find(key, version, use));
  record_.key_version = found->version;
  return found;
}

absl::Status Call::Require(Permission permission, const std::string& key) {
  return caller_->May(permission, key) ? absl::OkStatus() : caller_->Denial(permission, key);
}

absl::StatusOr<const keys::KeyVersion*> Call::UseKey(Permission permission, const std::string& key,
                                                     uint32_t version) {
  record_.key_version = version;
  SIGMILL_RETURN_IF_ERROR(NameKey(key));
  SIGMILL_RETURN_IF_ERROR(Require(permission, key));
  return FindKey(key, version, keys::Use::kVerify);
}

absl::StatusOr<const keys::KeyVersion*> Call::UseKeyToSign(const std::string& key, uint32_t version,
                                                           bool deterministic) {
  record_.key_version = version;
  record_.deterministic = deterministic;
  SIGMILL_RETURN_IF_ERROR(NameKey(key));
  may_sign_ = caller_->May(Permission::kSign, key);
  may_sign_mu_ = caller_->May(Permission::kSignMu, key);
  if (!may_sign_ && !may_sign_mu_) return caller_->Denial(Permission::kSign, key);
  if (deterministic && !rules_->deterministic) {
    return absl::PermissionDeniedError("key " + Quoted(key) + " forbids deterministic signing");
  }
  return FindKey(key, version, keys::Use::kSign);
}

absl::StatusOr<const keys::Key*> Call::InspectKey(const std::string& key) {
  SIGMILL_RETURN_IF_ERROR(NameKey(key));
  if (!caller_->MayUse(key)) return caller_->Denial(Permission::kPublicKey, key);
  return state_->keys->Find(key);
}

absl::Status Call::MaySign(const Message& message) {
  const bool mu = message.kind == Message::Kind::kMu;
  if (!(mu ? may_sign_mu_ : may_sign_)) {
    return caller_->Denial(mu ? Permission::kSignMu : Permission::kSign, record_.key);
  }
  SIGMILL_RETURN_IF_ERROR(rules_->Allow(message));
  record_.mu += mu ? 1 : 0;
  signed_messages_ = signed_messages_ || !mu;
  return absl::OkStatus();
}

void Call::NoteItem(const absl::StatusOr<Message>& item) {
  if (!item.ok()) {
    ++record_.failed;
    record_.first_item_fault.Update(item.status());
  }
  if (backing_.audit.wants_digests()) {
    record_.digests.push_back(item.ok() ? std::optional(Sha256(item->payload)) : std::nullopt);
  }
}

// Where there are no callers, connections share fairly.
uint64_t Call::Account() const {
  return std::hash<std::string>()(caller_->name.empty() ? origin_->peer : caller_->name);
}

absl::Status Call::CheckRoom(size_t items, Algorithm algorithm) {
  if (items == 0) return absl::OkStatus();
  absl::Status room =
      backing_.engine.CheckRoom(Account(), {items, items * SignatureBytes(algorithm)});
  if (!room.ok()) backing_.metrics.CountShed(Metrics::Shed::kQueue, items);
  return room;
}

absl::Status Call::Submit(Request request, Terms terms,
                          std::function<void(const absl::Status&)> done) {
  const auto* const signing = std::get_if<SignRequest>(&request);
  const bool signs = signing != nullptr;
  const size_t items = std::visit([](const auto& r) { return r.items.size(); }, request);
  const Algorithm algorithm =
      signs ? signing->key->algorithm() : std::get<VerifyRequest>(request).key->algorithm;
  if (signs) {
    SIGMILL_RETURN_IF_ERROR(backing_.audit.MaySign());
    if (absl::Status spent = backing_.quotas.Take(*caller_, items, Clock::now()); !spent.ok()) {
      backing_.metrics.CountShed(Metrics::Shed::kQuota, items);
      return spent;
    }
  }

  terms.caller = Account();
  terms.deadline = origin_->deadline;
  absl::Status status = backing_.engine.Submit(
      std::move(request),
      [this, signs, algorithm, items, done = std::move(done)](const Outcome& outcome) {
        backing_.metrics.CountWork(signs, record_.key, algorithm, items, outcome);
        done(outcome.status);
      },
      terms);
  if (status.ok()) return status;  // by now, this object may be gone
  if (signs) backing_.quotas.GiveBack(*caller_, items);
  if (absl::IsResourceExhausted(status)) backing_.metrics.CountShed(Metrics::Shed::kQueue, items);
  return status;
}

absl::Status Call::StillAllowed() const {
  const std::shared_ptr<const State> now = backing_.reloader.state();
  SIGMILL_ASSIGN_OR_RETURN(const Caller* const caller,
                           Identify(*origin_, *now));  // it may have expired
  if (now == state_) return absl::OkStatus();
  for (const auto& [used, permission] : {std::pair(signed_messages_, Permission::kSign),
                                         std::pair(record_.mu != 0, Permission::kSignMu)}) {
    if (used && !caller->May(permission, record_.key)) {
      return caller->Denial(permission, record_.key);
    }
  }
  return now->keys->Find(record_.key, record_.key_version, keys::Use::kSign).status();
}

absl::Status Call::Conclude(absl::Status status) {
  concluded_ = true;
  const bool releases_signatures = status.ok() && (signed_messages_ || record_.mu != 0);
  if (releases_signatures) status = StillAllowed();
  if (backing_.audit.enabled()) {
    record_.method = kMethodNames[static_cast<size_t>(method_)];
    record_.caller = caller_ != nullptr ? caller_->name : "";
    record_.peer = origin_->peer;
    record_.outcome = status;
    const absl::Status logged = backing_.audit.Write(record_);
    if (releases_signatures) status.Update(logged);
  }
  backing_.metrics.CountCall(method_, status.code(), Clock::now() - start_, record_.failed);
  return status;
}

}  // namespace sigmill::server
