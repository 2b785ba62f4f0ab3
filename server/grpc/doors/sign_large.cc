// The first request admits the call, each is hashed as it comes, and the last has it signed.
#include "server/grpc/doors/sign_large.h"

#include "base/status.h"
#include "server/grpc/rpc.h"
#include "server/grpc/wire.h"
#include "sigmill/v1/signer.pb.h"

namespace sigmill::server {
namespace {

class SignLarge final : public Rpc, public OpenStreams::Stream {
 public:
  SignLarge(ServingThread& thread, Core& core, const RequestUpload& request)
      : Rpc(thread), core_(core), request_(request) {}

 private:
  void Request(void* tag) override {
    request_(&context_, &upload_, thread_.queue(), thread_.queue(), tag);
  }

  void OnArrival() override {
    origin_ = OriginOf(context_, thread_.listener());
    call_.emplace(core_, thread_, Method::kSignLarge, origin_);
    absl::Status admitted = call_->Identify();
    if (admitted.ok()) admitted = call_->memory().Reserve(Memory::kCallBytes);
    if (admitted.ok()) admitted = core_.streams().Admit(origin_, {shared_from_this(), this});
    admitted.ok() ? Read() : Release(admitted);
  }

  void OnRevoked(const absl::Status& why) override {
    thread_.Post(Owning([this, why] {
      if (reading_) Release(why);
    }));
  }

  void OnStopping(Phase phase) override {
    if (phase == Phase::kEndAllStreams) OnRevoked(absl::UnavailableError("the server is stopping"));
  }

  void OnEnd() override { core_.streams().Remove(this); }

  void Read() {
    reading_ = true;
    upload_.Read(&incoming_, Await(read_, [this](bool more) {
      if (std::exchange(reading_, false)) OnRead(more);
    }));
  }

  // A read fails alike at the orderly end and at a cancellation, so the last request must say so.
  void OnRead(bool more) {
    if (more == whole_) {
      return Release(
          absl::InvalidArgumentError(more ? "a request follows the last"
                                          : "the message was cut off: no request was the last"));
    }
    if (more) {
      const absl::Status taken = Take();
      FreeRequest(incoming_, *origin_);
      return taken.ok() ? Read() : Release(taken);
    }
    call_->Run({.cancelled = [this] { return cancelled(); }},
               Owning([this](const absl::Status& outcome) { Release(outcome); }));
  }

  absl::Status Take() {
    v1::SignLargeRequest request;
    SIGMILL_RETURN_IF_ERROR(ParseRequest(incoming_, request, [&](size_t bytes) {
      return call_->memory().Reserve(Memory::kCallBytes + bytes);
    }));
    call_->memory().Set(Memory::kCallBytes);  // the piece goes before anything else can happen
    if (signing_ == nullptr) {
      SIGMILL_ASSIGN_OR_RETURN(signing_, call_->AdmitSigning({request.key(), request.key_version()},
                                                             request.deterministic(), 1));
      SIGMILL_RETURN_IF_ERROR(signing_->StartLarge(request.context()));
    } else if (!request.key().empty() || request.key_version() != 0 || request.deterministic() ||
               !request.context().empty()) {
      return absl::InvalidArgumentError("only the first request may have more than data and last");
    }
    SIGMILL_RETURN_IF_ERROR(signing_->Absorb(AsBytes(request.data())));
    whole_ = request.last();
    reply_.set_key_version(signing_->key().version);
    return whole_ ? signing_->FinishLarge(*reply_.mutable_signature()) : absl::OkStatus();
  }

  void Release(absl::Status outcome) {
    reading_ = false;
    if (outcome.ok()) outcome = SerializeReply(reply_, {}, outgoing_);
    call_->Release(outcome, Owning([this](const absl::Status& status) {
                     sending_.emplace(*call_, outgoing_.Length());
                     // With an error, gRPC sends no reply.
                     upload_.Finish(outgoing_, ToGrpc(status, context_),
                                    Await(finish_, [this](bool /*ok*/) { sending_.reset(); }));
                   }));
  }

  Core& core_;
  const RequestUpload& request_;
  RawUpload upload_{&context_};
  std::shared_ptr<const Origin> origin_;
  grpc::ByteBuffer incoming_;
  grpc::ByteBuffer outgoing_;
  v1::SignResponse reply_;
  std::optional<Call> call_;
  std::optional<Call::Sending> sending_;
  Signing* signing_ = nullptr;
  Completion read_;
  Completion finish_;
  bool reading_ = false;  // and not yet released
  bool whole_ = false;
};

}  // namespace

void OpenSignLarge(Core& core, ServingThread& thread, const RequestUpload& request) {
  Rpc::Accept([&] { return std::make_shared<SignLarge>(thread, core, request); });
}

}  // namespace sigmill::server
