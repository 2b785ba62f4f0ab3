#include "server/core/rules/policy.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/cause.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/formats/jwt.h"

namespace sigmill::server {
namespace {

bool Covers(const std::vector<std::string>& patterns, std::string_view key) {
  return std::ranges::any_of(patterns, [&](const auto& pattern) { return Fits(pattern, key); });
}

absl::Status CheckPins(const KeyRules& rules, const Message& message) {
  const auto& context = rules.context;
  const auto& mode = rules.mode;
  if (message.kind == Message::Kind::kMu && (context || mode)) {
    return ErrorWithCause(
        Cause::kKeyRule,
        "the key has a pinned context or mode, which mu would bypass; send the message itself, "
        "by SignLarge if it is over 1 MiB");
  }
  if (mode && message.kind != mode) {
    return ErrorWithCause(Cause::kKeyRule,
                          mode == Message::Kind::kPure
                              ? "the key is pinned to pure signing, so it takes no pre-hash"
                              : "the key is pinned to pre-hashes");
  }
  if (context && AsText(message.context) != *context) {
    return ErrorWithCause(Cause::kKeyRule, "the key is pinned to the context " + Quoted(*context));
  }
  return absl::OkStatus();
}

}  // namespace

bool Fits(std::string_view pattern, std::string_view key) {
  return pattern.ends_with('*') ? key.starts_with(pattern.substr(0, pattern.size() - 1))
                                : key == pattern;
}

bool Caller::May(Permission permission, std::string_view key) const {
  return Covers(grants[static_cast<size_t>(permission)], key);
}

bool Caller::MayUse(std::string_view key) const {
  return std::ranges::any_of(grants, [&](const auto& patterns) { return Covers(patterns, key); });
}

absl::Status Caller::Denial(Permission permission, std::string_view key) const {
  return absl::PermissionDeniedError(
      absl::StrCat("caller ", Quoted(name), " lacks the permission ",
                   kPermissionNames[static_cast<size_t>(permission)], " on ",
                   key.empty() ? R"("*", which its own public keys need)" : "key " + Quoted(key)));
}

absl::Status KeyRules::Allow(const Message& message) const {
  if (!pins_claims()) return CheckPins(*this, message);
  return ErrorWithCause(
      Cause::kKeyRule,
      "the key has rules for its tokens, which any other signing would bypass; use SignJwt");
}

absl::Status KeyRules::AllowJwt(std::string_view claims, absl::Time now) const {
  constexpr absl::Duration kClockSkew = absl::Seconds(30);
  SIGMILL_RETURN_IF_ERROR(CheckPins(*this, Message::Pure({})));
  SIGMILL_ASSIGN_OR_RETURN(const JsonObject object, keys::ParseClaims(claims));
  if (!pins_claims()) return absl::OkStatus();
  // Go's parser ignores case, even that of the long s, and takes the last of two such names.
  for (const std::string& name : object.names()) {
    const std::string folded = absl::AsciiStrToLower(absl::StrReplaceAll(name, {{"\u017f", "s"}}));
    if (folded != name && (folded == "iss" || folded == "exp")) {
      return ErrorWithCause(Cause::kKeyRule,
                            "some verifiers would take " + Quoted(name) + " for " + folded);
    }
  }
  if (jwt_issuer && object.Text("iss").value_or("") != *jwt_issuer) {
    return ErrorWithCause(Cause::kKeyRule,
                          "the key's tokens must have the iss " + Quoted(*jwt_issuer));
  }
  if (!jwt_lifetime) return absl::OkStatus();
  SIGMILL_ASSIGN_OR_RETURN(const absl::Time end,
                           keys::TimeOf(object, "exp", absl::InfiniteFuture()));
  if (end <= now + *jwt_lifetime + kClockSkew) return absl::OkStatus();
  return ErrorWithCause(Cause::kKeyRule,
                        absl::StrCat("the key's tokens must have an exp within ",
                                     absl::ToInt64Seconds(*jwt_lifetime), " seconds from now"));
}

const Caller& Policy::Anyone() {
  static const Caller anyone = [] {
    Caller caller;
    caller.grants.fill({"*"});
    return caller;
  }();
  return anyone;
}

constexpr char kOwnerPayload[] = "sigmill-owner";

absl::Status Expired(const Credential& credential, const std::string& kind) {
  absl::Status refusal = ErrorWithCause(Cause::kExpiredCredentials, "the " + kind + " has expired");
  refusal.SetPayload(kOwnerPayload, absl::Cord(absl::string_view(credential.caller)));
  return refusal;
}

std::string OwnerOfExpired(const absl::Status& refusal) {
  return std::string(refusal.GetPayload(kOwnerPayload).value_or(absl::Cord()));
}

// The lookup's timing can tell about a token's hash, but that leads to no token.
Policy::Found Policy::FindToken(const Tokens& among, const Sha256Digest& hash, absl::Time now) {
  const auto token = among.find(hash);
  if (token == among.end()) return absl::UnauthenticatedError("the token is not known");
  if (now < token->second.expires) return &token->second;
  return Expired(token->second, "token");
}

Policy::Found Policy::ByProof(const Proof& proof, absl::Time now) const {
  const auto known = access_keys.find(proof.access_key);
  if (known == access_keys.end() || !known->second.secret.ok()) {
    return absl::UnauthenticatedError("the access key is not known");
  }
  const AccessKey& key = known->second;
  SIGMILL_RETURN_IF_ERROR(proof.check(*key.secret));
  if (now < key.credential.expires) return &key.credential;
  return Expired(key.credential, "access key");
}

Policy::Found Policy::ByCertificate(std::span<const std::string> names) const {
  const Credential* first = nullptr;
  for (const std::string& name : names) {
    const auto known = certificates.find(name);
    if (known == certificates.end()) continue;
    if (first == nullptr) first = &known->second;
    if (first->caller != known->second.caller) {
      return absl::UnauthenticatedError("the certificate has the names of more than one caller");
    }
  }
  if (first != nullptr) return first;
  return absl::UnauthenticatedError(names.empty() ? "the certificate has no URI or DNS name"
                                                  : "no caller has the name " + Quoted(names[0]));
}

std::vector<const Credential*> Policy::credentials() const {
  std::vector<const Credential*> all;
  for (const auto& [name, credential] : certificates) all.push_back(&credential);
  for (const auto& [hash, credential] : tokens) all.push_back(&credential);
  for (const auto& [id, key] : access_keys) {
    if (key.secret.ok()) all.push_back(&key.credential);
  }
  return all;
}

const KeyRules& Policy::RulesOf(const std::string& key) const {
  static const KeyRules none;
  const auto found = rules.find(key);
  return found == rules.end() ? none : found->second;
}

}  // namespace sigmill::server
