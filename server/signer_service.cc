#include "server/signer_service.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keys/encoding.h"
#include "proto/limits.h"
#include "server/sign_stream.h"
#include "server/validation.h"
#include "sigmill/v1/signer.grpc.pb.h"

namespace sigmill::server {
namespace {

using Context = grpc::CallbackServerContext;
using Reactor = grpc::ServerUnaryReactor;
using Wire = grpc::ByteBuffer;
using Finish = std::function<void(const absl::Status&)>;

absl::Status Submit(const Backing& backing, const std::shared_ptr<SignWork>& work,
                    const Finish& finish) {
  return work->Submit(backing, [work, finish](const absl::Status& status) { finish(status); });
}

// The good items of one Verify or VerifyBatch call.
class VerifyWork : public std::enable_shared_from_this<VerifyWork> {
 public:
  template <class Request>
  absl::Status ChooseKey(const Backing& backing, const Request& request) {
    if (!request.has_public_key()) {
      SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* key, FindKey(backing, request));
      key_name_ = key->name;
      key_ = {key->pair, &key->pair->public_key};
    } else if (!request.key().empty() || request.key_version() != 0) {
      return absl::InvalidArgumentError("give either key and key_version, or public_key");
    } else if (const auto algorithm = AlgorithmOfPublicKey(request.public_key().size())) {
      const Bytes raw = AsBytes(request.public_key());
      key_ = std::make_shared<PublicKey>(PublicKey{*algorithm, {raw.begin(), raw.end()}});
    }
    return absl::OkStatus();
  }

  // `answer` is told if the item is valid.
  absl::Status Add(const v1::Item& item, const std::string& signature,
                   std::function<void()> answer) {
    SIGMILL_ASSIGN_OR_RETURN(const Message message,
                             ToMessage(item, key_ != nullptr ? key_->algorithm : kAlgorithms[0]));
    items_.push_back({message, AsBytes(signature)});
    answers_.push_back(std::move(answer));
    return absl::OkStatus();
  }

  absl::Status Submit(const Backing& backing, const Finish& finish) {
    if (key_ == nullptr) {
      finish(absl::OkStatus());
      return absl::OkStatus();
    }
    return backing.engine.Submit(
        VerifyRequest{key_, items_},
        [self = shared_from_this(), &metrics = backing.metrics, finish](const Outcome& outcome) {
          metrics.CountVerifications(self->key_name_, self->key_->algorithm, outcome);
          for (size_t i = 0; i < self->items_.size(); ++i) {
            if (self->items_[i].valid) self->answers_[i]();
          }
          finish(outcome.status);
        });
  }

 private:
  std::string key_name_;
  std::shared_ptr<const PublicKey> key_;  // null if the caller's has no valid length
  std::vector<VerifyRequest::Item> items_;
  std::vector<std::function<void()>> answers_;
};

// Each handler either returns an error, or sees to it that `finish` is called once.

absl::Status Handle(const Backing& backing, const v1::SignRequest& request, v1::SignResponse& reply,
                    const Finish& finish) {
  SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* key, FindKey(backing, request));
  reply.set_key_version(key->version);
  const auto work = std::make_shared<SignWork>(*key, request.deterministic());
  SIGMILL_RETURN_IF_ERROR(work->Add(request.item(), *reply.mutable_signature()));
  return Submit(backing, work, finish);
}

absl::Status Handle(const Backing& backing, const v1::SignBatchRequest& request,
                    v1::SignBatchResponse& reply, const Finish& finish) {
  SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* key, FindKey(backing, request));
  const Items& items = request.items();
  if (const int fit = ItemsThatFit(items, 0, key->pair->algorithm()); fit < items.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the reply to ", items.size(), " items would pass 4 MiB; the largest batch with this ",
        "key and these ids is ", fit, ". Split it, or use SignStream"));
  }
  reply.set_key_version(key->version);
  const auto work = std::make_shared<SignWork>(*key, request.deterministic());
  work->AddAll(items.begin(), items.size(), *reply.mutable_results());
  return Submit(backing, work, finish);
}

absl::Status Handle(const Backing& backing, const v1::VerifyRequest& request,
                    v1::VerifyResponse& reply, const Finish& finish) {
  const auto work = std::make_shared<VerifyWork>();
  SIGMILL_RETURN_IF_ERROR(work->ChooseKey(backing, request));
  SIGMILL_RETURN_IF_ERROR(
      work->Add(request.item(), request.signature(), [&reply] { reply.set_valid(true); }));
  return work->Submit(backing, finish);
}

absl::Status Handle(const Backing& backing, const v1::VerifyBatchRequest& request,
                    v1::VerifyBatchResponse& reply, const Finish& finish) {
  const auto work = std::make_shared<VerifyWork>();
  SIGMILL_RETURN_IF_ERROR(work->ChooseKey(backing, request));
  if (static_cast<size_t>(request.items_size()) > limits::kVerifyBatchItems) {
    return absl::InvalidArgumentError(absl::StrCat("the batch has ", request.items_size(),
                                                   " items; the limit is ",
                                                   limits::kVerifyBatchItems));
  }
  for (const v1::SignedItem& signed_item : request.items()) {
    v1::VerifyResult* const result = reply.add_results();
    result->set_id(EchoedId(signed_item.item()));
    absl::Status status = CheckNoUnknownFields(signed_item);
    if (status.ok()) {
      status = work->Add(signed_item.item(), signed_item.signature(),
                         [result] { result->set_valid(true); });
    }
    if (!status.ok()) SetError(status, *result->mutable_error());
  }
  return work->Submit(backing, finish);
}

absl::Status Handle(const Backing& backing, const v1::GetPublicKeyRequest& request,
                    v1::GetPublicKeyResponse& reply, const Finish& finish) {
  SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* key, FindKey(backing, request));
  const PublicKey& public_key = key->pair->public_key;
  reply.set_algorithm(std::string(Name(public_key.algorithm)));
  reply.set_key_version(key->version);
  reply.set_raw(std::string(AsText(public_key.bytes)));
  reply.set_pem(keys::PublicKeyPem(public_key));
  finish(absl::OkStatus());
  return absl::OkStatus();
}

absl::Status Handle(const Backing& backing, const v1::ListKeysRequest& /*request*/,
                    v1::ListKeysResponse& reply, const Finish& finish) {
  for (const auto& [name, versions] : backing.keys.keys()) {
    SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* current, backing.keys.Find(name, 0));
    v1::KeyInfo& info = *reply.add_keys();
    info.set_name(name);
    info.set_algorithm(std::string(Name(current->pair->algorithm())));
    info.set_key_version(current->version);
    for (const auto& [version, key] : versions) info.add_versions(version);
  }
  finish(absl::OkStatus());
  return absl::OkStatus();
}

template <template <class> class... Methods>
struct RawService : v1::Signer::Service {};
template <template <class> class First, template <class> class... Rest>
struct RawService<First, Rest...> : First<RawService<Rest...>> {};

class SignerService final
    : public RawService<
          v1::Signer::WithRawCallbackMethod_Sign, v1::Signer::WithRawCallbackMethod_SignBatch,
          v1::Signer::WithRawCallbackMethod_Verify, v1::Signer::WithRawCallbackMethod_VerifyBatch,
          v1::Signer::WithRawCallbackMethod_GetPublicKey,
          v1::Signer::WithRawCallbackMethod_ListKeys,
          v1::Signer::WithRawCallbackMethod_SignStream> {
 public:
  explicit SignerService(const Backing& backing) : backing_(backing) {}

  Reactor* Sign(Context* context, const Wire* in, Wire* out) override {
    return Unary<v1::SignRequest, v1::SignResponse>(*context, *in, *out);
  }
  Reactor* SignBatch(Context* context, const Wire* in, Wire* out) override {
    return Unary<v1::SignBatchRequest, v1::SignBatchResponse>(*context, *in, *out);
  }
  Reactor* Verify(Context* context, const Wire* in, Wire* out) override {
    return Unary<v1::VerifyRequest, v1::VerifyResponse>(*context, *in, *out);
  }
  Reactor* VerifyBatch(Context* context, const Wire* in, Wire* out) override {
    return Unary<v1::VerifyBatchRequest, v1::VerifyBatchResponse>(*context, *in, *out);
  }
  Reactor* GetPublicKey(Context* context, const Wire* in, Wire* out) override {
    return Unary<v1::GetPublicKeyRequest, v1::GetPublicKeyResponse>(*context, *in, *out);
  }
  Reactor* ListKeys(Context* context, const Wire* in, Wire* out) override {
    return Unary<v1::ListKeysRequest, v1::ListKeysResponse>(*context, *in, *out);
  }
  SignStreamReactor* SignStream(Context* /*context*/) override { return NewSignStream(backing_); }

 private:
  template <class Request, class Reply>
  Reactor* Unary(Context& context, const Wire& in, Wire& out) {
    struct Call {
      Request request;
      Reply reply;
    };
    const auto call = std::make_shared<Call>();
    Reactor* const reactor = context.DefaultReactor();
    const Finish finish = [call, reactor, &out](const absl::Status& status) {
      reactor->Finish(ToGrpc(status.ok() ? SerializeReply(call->reply, out) : status));
    };
    absl::Status status = ParseRequest(in, call->request);
    if (status.ok()) status = Handle(backing_, call->request, call->reply, finish);
    if (!status.ok()) finish(status);
    return reactor;
  }

  const Backing& backing_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewSignerService(const Backing& backing) {
  return std::make_unique<SignerService>(backing);
}

}  // namespace sigmill::server
