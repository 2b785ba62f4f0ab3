#include "server/signer_service.h"

#include "absl/strings/str_cat.h"
#include "keys/public_key.h"
#include "proto/limits.h"
#include "server/sign_stream.h"
#include "server/unary.h"
#include "server/validation.h"
#include "sigmill/v1/signer.grpc.pb.h"

namespace sigmill::server {
namespace {

using Context = grpc::CallbackServerContext;
using Reactor = grpc::ServerUnaryReactor;
using Wire = grpc::ByteBuffer;

Handled HandleSign(Call& call, const v1::SignRequest& request, v1::SignResponse& reply) {
  call.NoteCount(1);
  SIGMILL_ASSIGN_OR_RETURN(
      const keys::KeyVersion* key,
      call.UseKeyToSign(request.key(), request.key_version(), request.deterministic()));
  reply.set_key_version(key->version);
  auto work = std::make_unique<SignWork>(call, *key, request.deterministic());
  SIGMILL_RETURN_IF_ERROR(
      work->Add(ToMessage(request.item(), key->pair->algorithm()), *reply.mutable_signature()));
  return work;
}

Handled HandleSignBatch(Call& call, const v1::SignBatchRequest& request,
                        v1::SignBatchResponse& reply) {
  const Items& items = request.items();
  call.NoteCount(items.size());
  SIGMILL_ASSIGN_OR_RETURN(
      const keys::KeyVersion* key,
      call.UseKeyToSign(request.key(), request.key_version(), request.deterministic()));
  if (const int fit = ItemsThatFit(items, 0, key->pair->algorithm()); fit < items.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the reply to ", items.size(), " items would pass 4 MiB; the largest batch with this ",
        "key and these ids is ", fit, ". Split it, or use SignStream"));
  }
  SIGMILL_RETURN_IF_ERROR(call.CheckRoom(items.size(), key->pair->algorithm()));
  reply.set_key_version(key->version);
  auto work = std::make_unique<SignWork>(call, *key, request.deterministic());
  work->AddAll(items.begin(), items.size());
  return work;
}

template <class Request>
absl::StatusOr<std::unique_ptr<VerifyWork>> NewVerifyWork(Call& call, const Request& request) {
  if (!request.has_public_key()) {
    SIGMILL_ASSIGN_OR_RETURN(
        const keys::KeyVersion* key,
        call.UseKey(Permission::kVerify, request.key(), request.key_version()));
    return std::make_unique<VerifyWork>(
        call, std::shared_ptr<const PublicKey>(key->pair, &key->pair->public_key));
  }
  if (!request.key().empty() || request.key_version() != 0) {
    return absl::InvalidArgumentError("give either key and key_version, or public_key");
  }
  SIGMILL_RETURN_IF_ERROR(call.Require(Permission::kVerify, ""));
  return std::make_unique<VerifyWork>(call, PublicKey::FromRaw(AsBytes(request.public_key())));
}

Handled HandleVerify(Call& call, const v1::VerifyRequest& request, v1::VerifyResponse& reply) {
  call.NoteCount(1);
  SIGMILL_ASSIGN_OR_RETURN(std::unique_ptr<VerifyWork> work, NewVerifyWork(call, request));
  SIGMILL_RETURN_IF_ERROR(work->Add(request.item(), request.signature()));
  work->deliver = [&reply, &done = *work] { reply.set_valid(done.valid(0)); };
  return work;
}

Handled HandleVerifyBatch(Call& call, const v1::VerifyBatchRequest& request,
                          v1::VerifyBatchResponse& reply) {
  call.NoteCount(request.items_size());
  SIGMILL_ASSIGN_OR_RETURN(std::unique_ptr<VerifyWork> work, NewVerifyWork(call, request));
  if (static_cast<size_t>(request.items_size()) > limits::kVerifyBatchItems) {
    return absl::InvalidArgumentError(absl::StrCat("the batch has ", request.items_size(),
                                                   " items; the limit is ",
                                                   limits::kVerifyBatchItems));
  }
  for (const v1::SignedItem& signed_item : request.items()) {
    v1::VerifyResult& result = *reply.add_results();
    result.set_id(EchoedId(signed_item.item()));
    const absl::Status status =
        work->Add(signed_item.item(), signed_item.signature(), CheckNoUnknownFields(signed_item));
    if (!status.ok()) SetError(status, *result.mutable_error());
  }
  work->deliver = [&reply, &done = *work] {
    size_t next = 0;
    for (v1::VerifyResult& result : *reply.mutable_results()) {
      if (!result.has_error()) result.set_valid(done.valid(next++));
    }
  };
  return work;
}

Handled HandleGetPublicKey(Call& call, const v1::GetPublicKeyRequest& request,
                           v1::GetPublicKeyResponse& reply) {
  SIGMILL_ASSIGN_OR_RETURN(
      const keys::KeyVersion* key,
      call.UseKey(Permission::kPublicKey, request.key(), request.key_version()));
  const PublicKey& public_key = key->pair->public_key;
  reply.set_algorithm(std::string(Name(public_key.algorithm)));
  reply.set_key_version(key->version);
  reply.set_raw(std::string(AsText(public_key.bytes)));
  reply.set_pem(keys::PublicKeyPem(public_key));
  return nullptr;
}

Handled HandleListKeys(Call& call, const v1::ListKeysRequest& /*request*/,
                       v1::ListKeysResponse& reply) {
  for (const auto& [name, key] : call.state().keys->keys()) {
    if (!call.caller().MayUse(name)) continue;
    v1::KeyInfo info;
    for (const auto& [number, version] : key.versions) {
      if (!version.disabled) info.add_versions(number);
    }
    if (info.versions().empty()) continue;
    info.set_name(name);
    if (const keys::KeyVersion* const current = key.current()) {
      info.set_algorithm(std::string(Name(current->pair->algorithm())));
      if (!current->disabled) info.set_key_version(current->version);
    }
    *reply.add_keys() = std::move(info);
  }
  return nullptr;
}

using Api = v1::Signer;

class SignerService final
    : public RawService<Api::Service, Api::WithRawCallbackMethod_Sign,
                        Api::WithRawCallbackMethod_SignBatch, Api::WithRawCallbackMethod_SignStream,
                        Api::WithRawCallbackMethod_Verify, Api::WithRawCallbackMethod_VerifyBatch,
                        Api::WithRawCallbackMethod_GetPublicKey,
                        Api::WithRawCallbackMethod_ListKeys> {
 public:
  explicit SignerService(const Backing& backing) : backing_(backing) {}

  Reactor* Sign(Context* context, const Wire* in, Wire* out) override {
    return ServeUnary(backing_, Method::kSign, HandleSign, context, in, out);
  }
  Reactor* SignBatch(Context* context, const Wire* in, Wire* out) override {
    return ServeUnary(backing_, Method::kSignBatch, HandleSignBatch, context, in, out);
  }
  SignStreamReactor* SignStream(Context* context) override {
    return NewSignStream(backing_, *context);
  }
  Reactor* Verify(Context* context, const Wire* in, Wire* out) override {
    return ServeUnary(backing_, Method::kVerify, HandleVerify, context, in, out);
  }
  Reactor* VerifyBatch(Context* context, const Wire* in, Wire* out) override {
    return ServeUnary(backing_, Method::kVerifyBatch, HandleVerifyBatch, context, in, out);
  }
  Reactor* GetPublicKey(Context* context, const Wire* in, Wire* out) override {
    return ServeUnary(backing_, Method::kGetPublicKey, HandleGetPublicKey, context, in, out);
  }
  Reactor* ListKeys(Context* context, const Wire* in, Wire* out) override {
    return ServeUnary(backing_, Method::kListKeys, HandleListKeys, context, in, out);
  }

 private:
  const Backing& backing_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewSignerService(const Backing& backing) {
  return std::make_unique<SignerService>(backing);
}

}  // namespace sigmill::server
