#include "sdk/agent/answers.h"

#include <deque>

#include "absl/functional/function_ref.h"
#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"
#include "client/any_size.h"

namespace sigmill::agent {
namespace {

using capi::Frame;
using capi::Verb;
using client::Signer;
using Visible = absl::FunctionRef<bool(const std::string& name)>;

sigmill_status StatusOf(const absl::Status& status) {
  using enum absl::StatusCode;
  constexpr std::pair<absl::StatusCode, sigmill_status> kStatuses[] = {
      {kOk, SIGMILL_OK},
      {kInvalidArgument, SIGMILL_BAD_ARGUMENT},
      {kUnavailable, SIGMILL_UNAVAILABLE},
      {kDeadlineExceeded, SIGMILL_UNAVAILABLE},
      {kUnauthenticated, SIGMILL_UNAUTHENTICATED},
      {kPermissionDenied, SIGMILL_DENIED},
      {kNotFound, SIGMILL_NO_SUCH_KEY},
      {kFailedPrecondition, SIGMILL_KEY_UNUSABLE},
      {kAlreadyExists, SIGMILL_KEY_EXISTS},
      {kResourceExhausted, SIGMILL_OVER_LIMIT},
      {kUnimplemented, SIGMILL_UNSUPPORTED}};
  if (Hint(status, kBadSettings)) return SIGMILL_BAD_SETTINGS;
  for (const auto& [code, ours] : kStatuses) {
    if (status.code() == code) return ours;
  }
  return SIGMILL_INTERNAL;
}

absl::Status NotOpenedFor(const std::string& name) {
  return absl::PermissionDeniedError("key " + Quoted(name) +
                                     " was not opened before this process dropped its rights");
}

Frame& PutStatus(Frame& reply, const absl::Status& status) {
  return reply.Put(StatusOf(status), std::string(status.message()));
}

client::Document TakeDocument(Frame& request) {
  const std::string form = request.Text();
  const Bytes payload = request.Field();
  Result<Message> message = capi::ToMessage(form, payload, request.Field());
  if (!message.ok()) throw capi::Failure(SIGMILL_BAD_ARGUMENT, message.error().message);
  return client::Document(*message);
}

absl::Status List(Signer& signer, Visible visible, Frame& reply) {
  SIGMILL_ASSIGN_OR_RETURN(const auto keys, signer.ListKeys());
  for (const auto& [name, key] : keys) {
    if (!visible(name)) continue;
    for (const uint32_t version : key.enabled) {
      reply.Put(name, version, key.current,
                key.algorithm ? capi::ToC(*key.algorithm) : SIGMILL_UNKNOWN_ALGORITHM,
                version == 1 ? key.object_id : "");
    }
  }
  return absl::OkStatus();
}

absl::Status Describe(Signer& signer, const KeyName& key, Frame& reply) {
  SIGMILL_ASSIGN_OR_RETURN(const client::VersionedPublicKey found, signer.GetPublicKey(key));
  reply.Put(found.version, found.key->bytes, found.certificate);
  return absl::OkStatus();
}

absl::Status Sign(Signer& signer, const KeyName& key, Frame& request, Frame& reply) {
  const bool deterministic = request.Number() != 0;
  std::vector<client::Document> documents;
  while (!request.done()) documents.push_back(TakeDocument(request));
  SIGMILL_ASSIGN_OR_RETURN(const auto results, SignAnySize(signer, key, documents, deterministic));
  for (const auto& [signature, version] : results) {
    PutStatus(reply, signature.status())
        .Put(version, signature.ok() ? AsBytes(signature->view()) : Bytes());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<uint32_t>> VersionsToVerifyWith(Signer& signer, const KeyName& key) {
  if (key.version != 0) return std::vector{key.version};
  SIGMILL_ASSIGN_OR_RETURN(const auto listed, signer.ListVersions(key, client::Use::kVerify));
  return listed.enabled;
}

// Most signatures are the current version's, so the others are asked for only if one is not.
absl::Status Verify(Signer& signer, const KeyName& key, Frame& request, Frame& reply) {
  const auto verify = [&](Frame items, const std::vector<uint32_t>& versions) {
    std::deque<client::Document> documents;
    std::vector<client::SignedDocument> claims;
    while (!items.done()) {
      claims.push_back({&documents.emplace_back(TakeDocument(items)), items.Field(), versions});
    }
    return VerifyAnySize(signer, key.name, claims);
  };
  auto results = verify(request, {key.version});
  const auto invalid = [](const client::Verified& one) {
    return one.verdict == client::Verdict(false);
  };
  if (key.version == 0 && (results.ok() ? std::ranges::any_of(*results, invalid)
                                        : absl::IsFailedPrecondition(results.status()))) {
    SIGMILL_ASSIGN_OR_RETURN(const auto versions, VersionsToVerifyWith(signer, key));
    results = verify(std::move(request), versions);
  }
  SIGMILL_RETURN_IF_ERROR(results.status());
  for (const client::Verified& result : *results) {
    invalid(result) ? reply.Put(SIGMILL_INVALID_SIGNATURE, std::string_view())
                    : PutStatus(reply, result.verdict.status());
  }
  return absl::OkStatus();
}

absl::Status MuKeys(Signer& signer, const KeyName& key, bool signing, Frame& reply) {
  std::vector<uint32_t> versions = {key.version};
  if (signing) {
    SIGMILL_ASSIGN_OR_RETURN(const auto listed, signer.ListVersions(key, client::Use::kSign));
    if (listed.needs_sign_large) return absl::OkStatus();
  } else {
    SIGMILL_ASSIGN_OR_RETURN(versions, VersionsToVerifyWith(signer, key));
  }
  for (const uint32_t version : versions) {
    SIGMILL_ASSIGN_OR_RETURN(const auto found, signer.GetPublicKey({key.name, version}));
    reply.Put(found.version, found.key->bytes);
  }
  return absl::OkStatus();
}

absl::Status Change(Keyring& keyring, const KeyName& key, Frame& request, Frame& reply) {
  using Kind = keys::Change::Kind;
  static_assert(static_cast<int>(capi::ChangeKind::kRetire) == static_cast<int>(Kind::kRetire));
  keys::Change change = {static_cast<Kind>(request.Number()), key.name, key.version};
  if (const uint32_t algorithm = request.Number(); algorithm != SIGMILL_UNKNOWN_ALGORITHM) {
    change.algorithm = capi::FromC(static_cast<sigmill_algorithm>(algorithm));
  }
  if (const uint32_t age = request.Number(); age != 0) change.if_older_than = absl::Seconds(age);
  change.object_id = request.Text();
  SIGMILL_ASSIGN_OR_RETURN(const keys::Changed changed, keyring.Change(change));
  reply.Put(changed.version, changed.made);
  return absl::OkStatus();
}

absl::Status Versions(Keyring& keyring, const std::string& only, Visible visible, Frame& reply) {
  SIGMILL_ASSIGN_OR_RETURN(const auto keys, keyring.Describe(only));
  for (const keys::KeySummary& key : keys) {
    if (!visible(key.name)) continue;
    for (const keys::KeySummary::Version& version : key.versions) {
      reply.Put(key.name, version.number, version.state,
                version.algorithm ? capi::ToC(*version.algorithm) : SIGMILL_UNKNOWN_ALGORITHM,
                version.kid,
                std::to_string(absl::ToUnixSeconds(version.created.value_or(absl::UnixEpoch()))));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Frame RequestHandler::Answer(Frame& request) {
  Frame reply;
  try {
    const absl::Status status = Dispatch(request, PutStatus(reply, absl::OkStatus()));
    if (!status.ok()) PutStatus(reply = {}, status);
  } catch (const capi::Failure& failure) {
    (reply = {}).Put(failure.status, std::string_view(failure.what()));
  }
  return reply;
}

absl::Status RequestHandler::Open(Frame& request) {
  if (request.Number() != capi::kProtocol) {
    return absl::InternalError("Sigmill has been upgraded since this program started; restart it");
  }
  const std::lock_guard lock(opening_);
  if (keyring_ != nullptr) return absl::OkStatus();
  if (!request.trusted()) return absl::PermissionDeniedError("the agent is another user's");
  const std::string folder = request.Text();
  std::vector<std::string> given;
  while (!request.done()) given.push_back(request.Text());
  const auto open = [&]() -> absl::Status {
    SIGMILL_ASSIGN_OR_RETURN(Settings settings, Settings::Read(given, folder));
    manages_keys_ = settings.manage_keys;
    timeout_ = settings.server.timeout;
    SIGMILL_ASSIGN_OR_RETURN(keyring_, Keyring::Open(std::move(settings)));
    return absl::OkStatus();
  };
  return WithHint(open(), kBadSettings, 1);
}

absl::Status RequestHandler::Allow(Frame& request) {
  while (!request.done()) {
    const std::string name = request.Text();
    if (!MayUse(request, name)) return NotOpenedFor(name);
    const std::lock_guard lock(allowing_);
    allowed_.insert(name);
  }
  return absl::OkStatus();
}

bool RequestHandler::MayUse(const Frame& request, const std::string& name) {
  if (request.trusted()) return true;
  const std::lock_guard lock(allowing_);
  return allowed_.contains(name);
}

absl::Status RequestHandler::Dispatch(Frame& request, Frame& reply) {
  const auto verb = static_cast<Verb>(request.Number());
  if (verb == Verb::kPing) return absl::OkStatus();
  if (verb == Verb::kOpen) {
    SIGMILL_RETURN_IF_ERROR(Open(request));
    reply.Put(timeout_.count());
    return absl::OkStatus();
  }
  if (const std::lock_guard lock(opening_); keyring_ == nullptr) {
    return absl::InternalError("the agent has no settings yet");
  }
  if (verb == Verb::kAllow) return Allow(request);
  const auto visible = [&](const std::string& name) { return MayUse(request, name); };
  if (verb == Verb::kList) {
    SIGMILL_ASSIGN_OR_RETURN(const auto signer, keyring_->SignerFor(""));
    return List(*signer, visible, reply);
  }
  const std::string name = request.Text();
  if (verb == Verb::kChange && !(request.trusted() && manages_keys_)) {
    return absl::PermissionDeniedError(
        manages_keys_ ? "a process that has dropped its rights may not change keys"
                      : "the handle was opened with manage_keys=false");
  }
  if (!(verb == Verb::kVersions && name.empty()) && !visible(name)) return NotOpenedFor(name);
  if (verb == Verb::kVersions) return Versions(*keyring_, name, visible, reply);
  const KeyName key = {name, request.Number()};
  if (verb == Verb::kChange) return Change(*keyring_, key, request, reply);
  SIGMILL_ASSIGN_OR_RETURN(const auto signer, keyring_->SignerFor(name));
  switch (verb) {
    case Verb::kDescribe:
      return Describe(*signer, key, reply);
    case Verb::kSign:
      return Sign(*signer, key, request, reply);
    case Verb::kVerify:
      return Verify(*signer, key, request, reply);
    case Verb::kMuKeys:
      return MuKeys(*signer, key, request.Number() != 0, reply);
    default:
      return absl::InternalError("the agent does not know this request");
  }
}

}  // namespace sigmill::agent
