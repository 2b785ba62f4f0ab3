#include "server/core/rules/access.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/cause.h"
#include "base/item.h"
#include "base/status.h"
#include "base/text.h"

namespace sigmill::server {
namespace {

Policy::Found Identify(const Origin& origin, const State& state) {
  SIGMILL_ASSIGN_OR_RETURN(const std::optional<Sha256Digest> token, origin.token);
  if (token) return Policy::FindToken(state.policy->tokens, *token, absl::Now());
  if (origin.proof) return state.policy->ByProof(*origin.proof, absl::Now());
  if (origin.certificates.empty() || state.authorities == nullptr) {
    return ErrorWithCause(Cause::kNoCredentials,
                          "the call has no bearer token and no client certificate");
  }
  const auto names = state.authorities->NamesOf(origin.certificates, absl::Now());
  if (names.ok()) return state.policy->ByCertificate(*names);
  if (CauseOf(names.status()) != Cause::kExpiredCredentials) return names.status();
  const auto had = state.authorities->NamesOf(origin.certificates, absl::InfinitePast());
  const Policy::Found owner = had.ok() ? state.policy->ByCertificate(*had) : had.status();
  return owner.ok() ? Expired(**owner, "certificate") : names.status();
}

absl::Status CheckNamed(const std::string& key) {
  return key.empty() ? absl::InvalidArgumentError("the request names no key") : absl::OkStatus();
}

absl::Status KeptForSealing(const std::string& key) {
  return ErrorWithCause(
      Cause::kKeyRule,
      "key " + Quoted(key) + " seals the audit log, so no caller may sign with it or change it");
}

}  // namespace

absl::StatusOr<std::optional<Sha256Digest>> BearerToken(std::string_view header, size_t headers) {
  constexpr absl::string_view kScheme = "bearer ";
  if (headers == 0) return std::nullopt;
  if (headers > 1 || !absl::StartsWithIgnoreCase({header.data(), header.size()}, kScheme)) {
    return ErrorWithCause(Cause::kMalformedCredentials,
                          "give one authorization header: 'Bearer TOKEN'");
  }
  return Sha256(AsBytes(Trimmed(header.substr(kScheme.size()))));
}

absl::Status SigningGrant::Allow(const Message& message) const {
  if (message.kind == Message::Kind::kMu) {
    if (!mu) return caller->Denial(Permission::kSignMu, key->name);
  } else if (!messages) {
    return caller->Denial(Permission::kSign, key->name);
  }
  SIGMILL_RETURN_IF_ERROR(rules->Allow(message));
  return short_prehash ? absl::OkStatus() : CheckStrength(message.hash, key->public_key->algorithm);
}

absl::StatusOr<Access> Access::Of(const Origin& origin, std::shared_ptr<const State> state) {
  if (state->policy->open) {
    static const Credential* const none = new Credential();
    if (origin.own_user || !state->admits_by_user())
      return Access(std::move(state), &Policy::Anyone(), none);
    return ErrorWithCause(
        Cause::kNoCredentials,
        "no caller is configured, so only the server's own user and root are admitted");
  }
  SIGMILL_ASSIGN_OR_RETURN(const Credential* const credential, Identify(origin, *state));
  const Caller& caller = state->policy->callers.at(credential->caller);
  return Access(std::move(state), &caller, credential);
}

absl::Status Access::Check(Permission permission, const std::string& key) const {
  SIGMILL_RETURN_IF_ERROR(CheckNamed(key));
  return caller_->May(permission, key) ? absl::OkStatus() : caller_->Denial(permission, key);
}

// The same pair may have been imported under another name.
bool Access::Seals(const keys::KeyVersion& version) const {
  const auto sealing = state_->keys->keys().find(state_->sealing_key);
  return sealing != state_->keys->keys().end() &&
         std::ranges::any_of(sealing->second.versions, [&](const auto& each) {
           return each.second.public_key->bytes == version.public_key->bytes;
         });
}

absl::StatusOr<SigningGrant> Access::ToSign(const KeyName& key, bool deterministic) const {
  if (!caller_->May(Permission::kSignMu, key.name))
    SIGMILL_RETURN_IF_ERROR(Check(Permission::kSign, key.name));
  return Grant(key, deterministic);
}

absl::StatusOr<SigningGrant> Access::ToSignJwt(const KeyName& key) const {
  if (!caller_->May(Permission::kSign, key.name))
    SIGMILL_RETURN_IF_ERROR(Check(Permission::kSignJwt, key.name));
  return Grant(key, false);
}

bool Access::MustSendClaims(const std::string& key) const {
  if (!caller_->May(Permission::kSign, key)) return caller_->May(Permission::kSignJwt, key);
  return !caller_->May(Permission::kPublicKey, key) || state_->policy->RulesOf(key).pins_claims();
}

absl::StatusOr<SigningGrant> Access::Grant(const KeyName& key, bool deterministic) const {
  SIGMILL_RETURN_IF_ERROR(CheckNamed(key.name));
  const bool messages = caller_->May(Permission::kSign, key.name);
  const bool mu = caller_->May(Permission::kSignMu, key.name);
  if (const auto held = state_->stray_rules.held_keys.find(key.name);
      held != state_->stray_rules.held_keys.end()) {
    return ErrorWithCause(Cause::kKeyRule,
                          "key " + Quoted(key.name) + " has no rules, but those for " +
                              Quoted(held->second) +
                              " may be meant for it; mend that "
                              "name in the configuration, or give it planned = true");
  }
  const KeyRules& rules = state_->policy->RulesOf(key.name);
  if (deterministic && !rules.deterministic) {
    return ErrorWithCause(Cause::kKeyRule,
                          "key " + Quoted(key.name) + " forbids deterministic signing");
  }
  SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* const version,
                           state_->keys->Find(key.name, key.version, keys::Use::kSign));
  if (!state_->sealing_key.empty() && Seals(*version)) return KeptForSealing(key.name);
  return SigningGrant{caller_,  version, &rules,
                      messages, mu,      rules.short_prehash || state_->short_prehash};
}

bool Access::MustSendWholeMessages(const std::string& key) const {
  const bool by_mu = caller_->May(Permission::kSignMu, key) &&
                     caller_->May(Permission::kPublicKey, key) &&
                     state_->policy->RulesOf(key).Allow(Message::Mu({})).ok();
  return !by_mu && caller_->May(Permission::kSign, key);
}

absl::StatusOr<const keys::KeyVersion*> Access::ToUse(Permission permission,
                                                      const KeyName& key) const {
  SIGMILL_RETURN_IF_ERROR(Check(permission, key.name));
  return state_->keys->Find(key.name, key.version, keys::Use::kVerify);
}

absl::StatusOr<KeyVersions> Access::ToVerify(const KeyName& key) const {
  const absl::StatusOr<const keys::KeyVersion*> named = ToUse(Permission::kVerify, key);
  KeyVersions versions;
  if (named.ok()) versions.push_back(*named);
  if (key.version == 0) {
    SIGMILL_ASSIGN_OR_RETURN(const keys::Key* const whole,
                             ToUseWhole(Permission::kVerify, key.name));
    for (auto each = whole->versions.rbegin(); each != whole->versions.rend(); ++each) {
      const keys::KeyVersion* const other = &each->second;
      if (!other->disabled && other != named.value_or(nullptr)) versions.push_back(other);
    }
  }
  if (versions.empty()) return named.status();
  return versions;
}

absl::StatusOr<const keys::Key*> Access::ToUseWhole(Permission permission,
                                                    const std::string& key) const {
  SIGMILL_RETURN_IF_ERROR(Check(permission, key));
  return state_->keys->Find(key);
}

absl::Status Access::ToChange(const std::string& key) const {
  SIGMILL_RETURN_IF_ERROR(Check(Permission::kManage, key));
  return key == state_->sealing_key ? KeptForSealing(key) : absl::OkStatus();
}

absl::Status Access::ToVerifyUnderOwnKey() const {
  if (caller_->May(Permission::kVerify, "")) return absl::OkStatus();
  return caller_->Denial(Permission::kVerify, "");
}

absl::StatusOr<const keys::Key*> Access::ToDescribe(const std::string& key) const {
  SIGMILL_RETURN_IF_ERROR(CheckNamed(key));
  if (!caller_->MayUse(key)) return caller_->Denial(Permission::kPublicKey, key);
  return state_->keys->Find(key);
}

}  // namespace sigmill::server
