#include <vector>

#include "absl/strings/str_cat.h"
#include "base/limits.h"
#include "keys/formats/public_key.h"
#include "server/grpc/doors/doors.h"
#include "server/grpc/doors/items.h"
#include "server/grpc/doors/key_descriptions.h"
#include "server/grpc/doors/sign_large.h"
#include "server/grpc/doors/sign_stream.h"
#include "server/grpc/unary_rpc.h"
#include "sigmill/v1/signer.grpc.pb.h"

namespace sigmill::server {
namespace {

template <class Request>
KeyName KeyOf(const Request& request) {
  return {request.key(), request.key_version()};
}

Handled HandleSign(Call& call, const v1::SignRequest& request, v1::SignResponse& reply) {
  SIGMILL_ASSIGN_OR_RETURN(Signing* const signing,
                           call.AdmitSigning(KeyOf(request), request.deterministic(), 1));
  reply.set_key_version(signing->key().version);
  SIGMILL_RETURN_IF_ERROR(signing->Add(ToMessage(request.item()), *reply.mutable_signature()));
  return ReplyParts{};
}

Handled HandleSignBatch(Call& call, const v1::SignBatchRequest& request,
                        v1::SignBatchResponse& reply) {
  const Items& items = request.items();
  SIGMILL_ASSIGN_OR_RETURN(
      Signing* const signing,
      call.AdmitSigning(KeyOf(request), request.deterministic(), items.size()));
  if (const int fit = ItemsThatFit(items, 0, signing->algorithm()); fit < items.size()) {
    return ErrorWithCause(
        Cause::kReplyTooLarge,
        absl::StrCat("the reply to ", items.size(),
                     " items would pass 4 MiB; the largest batch with this ",
                     "key and these ids is ", fit, ". Split it, or use SignStream"));
  }
  SIGMILL_RETURN_IF_ERROR(
      call.CheckRoom(*signing, ReplyBytes(items.begin(), items.size(), signing->algorithm())));
  reply.set_key_version(signing->key().version);
  return ReplyParts{.encoded = EncodedResults(*signing, items.begin(), items.size())};
}

template <class Request>
absl::StatusOr<Verifying*> AdmitVerifying(Call& call, const Request& request, size_t items) {
  if (!request.has_public_key()) return call.AdmitVerifying(KeyOf(request), items);
  if (!request.key().empty() || request.key_version() != 0) {
    return absl::InvalidArgumentError("give either key and key_version, or public_key");
  }
  return call.AdmitVerifying(AsBytes(request.public_key()), items);
}

Handled HandleVerify(Call& call, const v1::VerifyRequest& request, v1::VerifyResponse& reply) {
  SIGMILL_ASSIGN_OR_RETURN(Verifying* const verifying, AdmitVerifying(call, request, 1));
  SIGMILL_RETURN_IF_ERROR(verifying->Add(ToMessage(request.item()), AsBytes(request.signature())));
  return ReplyParts{.complete = [&reply, verifying] {
    reply.set_valid(verifying->valid(0));
    reply.set_key_version(verifying->version(0));
  }};
}

Handled HandleVerifyBatch(Call& call, const v1::VerifyBatchRequest& request,
                          v1::VerifyBatchResponse& reply) {
  const size_t count = request.items_size();
  SIGMILL_ASSIGN_OR_RETURN(Verifying* const verifying, AdmitVerifying(call, request, count));
  if (count > limits::kVerifyBatchItems) {
    return OverLimit(
        absl::StrCat("the batch has ", count, " items; the limit is ", limits::kVerifyBatchItems));
  }
  for (const v1::SignedItem& signed_item : request.items()) {
    v1::VerifyResult& result = *reply.add_results();
    result.set_id(EchoedId(signed_item.item()));
    const absl::Status known = CheckNoUnknownFields(signed_item);
    const absl::Status added = verifying->Add(known.ok() ? ToMessage(signed_item.item()) : known,
                                              AsBytes(signed_item.signature()));
    if (!added.ok()) SetError(added, *result.mutable_error());
  }
  return ReplyParts{.complete = [&reply, verifying] {
    size_t next = 0;
    for (v1::VerifyResult& result : *reply.mutable_results()) {
      if (result.has_error()) continue;
      result.set_valid(verifying->valid(next));
      result.set_key_version(verifying->version(next++));
    }
  }};
}

Handled HandleSignJwt(Call& call, const v1::SignJwtRequest& request, v1::SignJwtResponse& reply) {
  constexpr size_t kBytesAround = 64;  // a token, or all of them
  SIGMILL_ASSIGN_OR_RETURN(Issuing* const issuing,
                           call.AdmitIssuing(KeyOf(request), request.typ(), request.claims_size()));
  size_t bytes = kBytesAround;
  for (int fit = 0; const std::string& claims : request.claims()) {
    // One that is too large gets an error.
    bytes +=
        kBytesAround +
        issuing->TokenBytes(claims.size() <= limits::kClaimsBytes ? claims : std::string_view());
    if (bytes > limits::kReplyBytes) {
      return ErrorWithCause(
          Cause::kReplyTooLarge,
          absl::StrCat("the reply would pass 4 MiB; only the first ", fit, " of these claims fit"));
    }
    ++fit;
  }
  SIGMILL_RETURN_IF_ERROR(
      call.CheckRoom(*issuing, 3 * bytes));  // signed, as tokens, and serialised
  reply.set_key_version(issuing->key().version);
  reply.set_kid(issuing->key().kid);
  for (const std::string& claims : request.claims()) {
    v1::SignJwtResult& result = *reply.add_results();
    if (const absl::Status added = issuing->AddClaims(claims); !added.ok())
      SetError(added, *result.mutable_error());
  }
  return ReplyParts{.complete = [&reply, issuing] {
    size_t next = 0;
    for (v1::SignJwtResult& result : *reply.mutable_results()) {
      if (!result.has_error()) result.set_token(issuing->Token(next++));
    }
  }};
}

Handled HandleGetPublicKey(Call& call, const v1::GetPublicKeyRequest& request,
                           v1::GetPublicKeyResponse& reply) {
  SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* key, call.AdmitPublicKey(KeyOf(request)));
  const PublicKey& public_key = *key->public_key;
  reply.set_algorithm(std::string(Name(public_key.algorithm)));
  reply.set_key_version(key->version);
  reply.set_raw(std::string(AsText(public_key.bytes)));
  reply.set_pem(keys::PublicKeyPem(public_key));
  reply.set_kid(key->kid);
  reply.set_certificate(key->certificate.value_or(""));
  return ReplyParts{};
}

Handled HandleListKeys(Call& call, const v1::ListKeysRequest& /*request*/,
                       v1::ListKeysResponse& reply) {
  const std::vector<const Call::Listed*> visible = call.AdmitListing();
  SIGMILL_RETURN_IF_ERROR(
      call.BuildReply(visible.size() * kBytesToDescribe, [&call, &reply, visible] {
        for (const Call::Listed* listed : visible) {
          const keys::Key* const key = &listed->second;
          const std::vector<uint32_t> enabled = key->enabled();
          if (enabled.empty()) continue;
          v1::KeyInfo& info = *reply.add_keys();
          info.set_name(listed->first);
          info.mutable_versions()->Add(enabled.begin(), enabled.end());
          info.set_object_id(key->first_object_id());
          info.set_needs_sign_jwt(call.access().MustSendClaims(info.name()));
          info.set_needs_sign_large(call.access().MustSendWholeMessages(info.name()));
          if (const keys::KeyVersion* const current = key->current()) {
            info.set_algorithm(std::string(Name(current->public_key->algorithm)));
            if (!current->disabled) info.set_key_version(current->version);
          }
        }
      }));
  return ReplyParts{};
}

Handled HandleDescribeKeys(Call& call, const v1::DescribeKeysRequest& request,
                           v1::DescribeKeysResponse& reply) {
  constexpr size_t kVersionsInAPage = 256;
  std::vector<std::string> names;
  size_t versions = 0;
  const auto add = [&](const std::string& name, const keys::Key& key) {
    names.push_back(name);
    versions += key.size();
  };
  if (!request.key().empty()) {
    if (!request.after().empty()) return absl::InvalidArgumentError("give either key or after");
    SIGMILL_ASSIGN_OR_RETURN(const keys::Key* const key, call.AdmitDescribing(request.key()));
    add(request.key(), *key);
  } else {
    for (const Call::Listed* listed : call.AdmitListing(request.after())) {
      reply.set_more(versions >= kVersionsInAPage);
      if (reply.more()) break;
      add(listed->first, listed->second);
    }
  }
  SIGMILL_RETURN_IF_ERROR(call.BuildReply(versions * kBytesToDescribe, [&call, &reply, names] {
    for (const std::string& name : names) {
      DescribeKey(*keys::KeySummary::Of(*call.access().state().keys, name), *reply.add_keys());
    }
  }));
  return ReplyParts{};
}

class SignerDoor final : public Door {
 public:
  explicit SignerDoor(Core& core) : core_(core) {}

  [[nodiscard]] std::string name() const override { return Api::service_full_name(); }
  grpc::Service& service() override { return service_; }

  void Open(ServingThread& thread) override {
    for (const UnaryMethod& method : unary_) method.Open(core_, thread);
    OpenSignStream(core_, thread, request_stream_);
    OpenSignPacked(core_, thread, request_packed_);
    OpenSignLarge(core_, thread, request_upload_);
  }

 private:
  using Api = v1::Signer;
  using Raw = RawService<Api::Service, Api::WithRawMethod_Sign, Api::WithRawMethod_SignBatch,
                         Api::WithRawMethod_SignStream, Api::WithRawMethod_SignPacked,
                         Api::WithRawMethod_SignLarge, Api::WithRawMethod_SignJwt,
                         Api::WithRawMethod_Verify, Api::WithRawMethod_VerifyBatch,
                         Api::WithRawMethod_GetPublicKey, Api::WithRawMethod_ListKeys,
                         Api::WithRawMethod_DescribeKeys>;

  Core& core_;
  Raw service_;
  const RequestStream request_stream_ = std::bind_front(&Raw::RequestSignStream, &service_);
  const RequestStream request_packed_ = std::bind_front(&Raw::RequestSignPacked, &service_);
  const RequestUpload request_upload_ = std::bind_front(&Raw::RequestSignLarge, &service_);
  const std::vector<UnaryMethod> unary_ = {
      {Method::kSign, service_, &Raw::RequestSign, HandleSign},
      {Method::kSignBatch, service_, &Raw::RequestSignBatch, HandleSignBatch},
      {Method::kSignJwt, service_, &Raw::RequestSignJwt, HandleSignJwt},
      {Method::kVerify, service_, &Raw::RequestVerify, HandleVerify},
      {Method::kVerifyBatch, service_, &Raw::RequestVerifyBatch, HandleVerifyBatch},
      {Method::kGetPublicKey, service_, &Raw::RequestGetPublicKey, HandleGetPublicKey},
      {Method::kListKeys, service_, &Raw::RequestListKeys, HandleListKeys},
      {Method::kDescribeKeys, service_, &Raw::RequestDescribeKeys, HandleDescribeKeys}};
};

}  // namespace

std::unique_ptr<Door> NewSignerDoor(Core& core) { return std::make_unique<SignerDoor>(core); }

}  // namespace sigmill::server
