#include "client/key_calls.h"

#include <openssl/rand.h>

#include "base/text.h"
#include "client/items.h"
#include "keys/formats/time.h"
#include "sigmill/v1/keys.grpc.pb.h"

namespace sigmill::client {
namespace {

using Kind = keys::Change::Kind;
using KeysStub = v1::Keys::Stub;

keys::KeySummary ToSummary(const v1::Key& key) {
  keys::KeySummary summary = {key.name(), key.key_version()};
  if (key.key_version() == 0) summary.signing = absl::FailedPreconditionError(key.why_none_signs());
  for (const v1::KeyVersion& described : key.versions()) {
    summary.versions.push_back({described.key_version(), described.state(), described.encrypted(),
                                AlgorithmNamed(described.algorithm()), described.kid(),
                                keys::TimeFromText(described.created()), described.destroyed()});
  }
  return summary;
}

template <class Request>
absl::StatusOr<keys::Changed> Ask(Connection& connection, const Request& request,
                                  grpc::Status (KeysStub::*method)(grpc::ClientContext*,
                                                                   const Request&,
                                                                   v1::KeyChange*)) {
  v1::KeyChange reply;
  const absl::Status status =
      connection.Repeat([&](Endpoint& used, grpc::ClientContext& context, size_t& /*items*/) {
        return (KeysStub(used.channel).*method)(&context, request, &reply);
      });
  if (absl::IsUnimplemented(status)) {
    return absl::UnimplementedError(connection.options().address + " runs without --manage-keys");
  }
  SIGMILL_RETURN_IF_ERROR(status);
  return keys::Changed{reply.made(), reply.key_version(), ToSummary(reply.key())};
}

// Each try carries the same id, so the change is made once.
template <class Request>
absl::StatusOr<Request> ToMakeVersion(const keys::Change& change) {
  std::array<uint8_t, 16> random{};
  if (RAND_bytes(random.data(), random.size()) != 1) {
    return absl::InternalError("the random number generator failed");
  }
  Request request;
  request.set_key(change.name);
  if (change.algorithm) request.set_algorithm(std::string(Name(*change.algorithm)));
  request.set_request_id(change.request_id.empty() ? Hex(random) : change.request_id);
  return request;
}

}  // namespace

absl::StatusOr<keys::Changed> ChangeKey(Connection& connection, const keys::Change& change) {
  SIGMILL_RETURN_IF_ERROR(keys::CheckKeyName(change.name));
  if (change.imported != nullptr) return absl::InvalidArgumentError("a server imports no key");
  const KeyName key = {change.name, change.version};
  if (change.kind == Kind::kDisable) {
    return Ask(connection, RequestFor<v1::DisableKeyRequest>(key), &KeysStub::DisableKey);
  }
  if (change.kind == Kind::kEnable) {
    return Ask(connection, RequestFor<v1::EnableKeyRequest>(key), &KeysStub::EnableKey);
  }
  if (change.kind == Kind::kRetire) {
    return Ask(connection, RequestFor<v1::RetireKeyRequest>(key), &KeysStub::RetireKey);
  }
  if (change.kind == Kind::kCreate) {
    SIGMILL_ASSIGN_OR_RETURN(auto request, ToMakeVersion<v1::CreateKeyRequest>(change));
    request.set_object_id(change.object_id);
    return Ask(connection, request, &KeysStub::CreateKey);
  }
  SIGMILL_ASSIGN_OR_RETURN(auto request, ToMakeVersion<v1::RotateKeyRequest>(change));
  request.set_stage(change.kind == Kind::kStage);
  request.set_activate(change.kind == Kind::kActivate);
  request.set_if_older_than_seconds(
      absl::ToInt64Seconds(change.if_older_than.value_or(absl::Duration())));
  request.set_activate_after_seconds(
      absl::ToInt64Seconds(change.activate_after.value_or(absl::Duration())));
  return Ask(connection, request, &KeysStub::RotateKey);
}

absl::StatusOr<std::vector<keys::KeySummary>> DescribeKeys(Connection& connection,
                                                           const std::string& only) {
  std::vector<keys::KeySummary> keys;
  v1::DescribeKeysRequest request;
  request.set_key(only);
  for (;; request.set_after(keys.back().name)) {
    SIGMILL_ASSIGN_OR_RETURN(
        const v1::DescribeKeysResponse page,
        connection.Call(&v1::Signer::Stub::DescribeKeys, [&] { return request; }));
    std::ranges::transform(page.keys(), std::back_inserter(keys), ToSummary);
    if (!page.more() || page.keys().empty()) return keys;
  }
}

}  // namespace sigmill::client
