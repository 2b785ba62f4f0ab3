#include "server/grpc/unary_rpc.h"

#include <optional>

#include "google/protobuf/arena.h"
#include "server/grpc/rpc.h"

namespace sigmill::server {
namespace {

class UnaryRpc final : public Rpc {
 public:
  UnaryRpc(ServingThread& thread, Core& core, const UnaryMethod& method)
      : Rpc(thread), core_(core), method_(method) {}

 private:
  void Request(void* tag) override {
    method_.request(&context_, &in_, &responder_, thread_.queue(), thread_.queue(), tag);
  }

  void OnArrival() override {
    const std::shared_ptr<const Origin> origin = OriginOf(context_, thread_.listener());
    call_.emplace(core_, thread_, method_.name, origin);
    const absl::Status admitted = Admit();
    FreeRequest(in_, *origin);
    if (!admitted.ok()) return Release(admitted);
    Call::Admitted ready = {&*call_,
                            {.cancelled = [this] { return cancelled(); }, .bytes = request_bytes_},
                            Owning([this](const absl::Status& outcome) { Release(outcome); })};
    // A large one takes its room in the queue now, before the next is told that there is some.
    if (call_->memory().bytes() > Memory::kSmallBytes) return Call::Run({&ready, 1});
    thread_.Gather(std::move(ready));
  }

  absl::Status Admit() {
    SIGMILL_RETURN_IF_ERROR(call_->Identify());
    UnaryMethod::Message& request = *method_.blank_request.New(&arena_);
    SIGMILL_RETURN_IF_ERROR(ParseRequest(in_, request, [&](size_t bytes) {
      return call_->memory().Reserve(Memory::kCallBytes + (request_bytes_ = bytes));
    }));
    reply_ = method_.blank_reply.New(&arena_);
    SIGMILL_ASSIGN_OR_RETURN(reply_parts_, method_.handle(*call_, request, *reply_));
    return absl::OkStatus();
  }

  void Release(absl::Status outcome) {
    if (outcome.ok() && reply_parts_.complete) reply_parts_.complete();
    if (outcome.ok()) {
      outcome = SerializeReply(
          *reply_, reply_parts_.encoded ? reply_parts_.encoded() : std::vector<grpc::Slice>(),
          out_);
    }
    call_->Release(outcome, Owning([this](const absl::Status& status) { Answer(status); }));
  }

  // A client may take any time to read its reply, so nothing else is kept.
  void Answer(const absl::Status& status) {
    if (status.ok()) {
      reply_memory_.emplace(std::move(call_->memory())).Set(Memory::kCallBytes + out_.Length());
      sending_.emplace(*call_, out_.Length());
    } else {
      out_.Clear();
    }
    responder_.Finish(out_, ToGrpc(status, context_),
                      Await(finish_, [this](bool /*ok*/) { sending_.reset(); }));
    call_.reset();
    reply_parts_ = {};
    arena_.Reset();
  }

  Core& core_;
  const UnaryMethod& method_;
  UnaryMethod::Responder responder_{&context_};
  grpc::ByteBuffer in_;
  size_t request_bytes_ = 0;
  grpc::ByteBuffer out_;
  std::optional<Memory::Lease> reply_memory_;
  google::protobuf::Arena arena_;
  UnaryMethod::Message* reply_ = nullptr;
  ReplyParts reply_parts_;
  std::optional<Call> call_;
  std::optional<Call::Sending> sending_;
  Completion finish_;
};

}  // namespace

void UnaryMethod::Open(Core& core, ServingThread& thread) const {
  Rpc::Accept([&] { return std::make_shared<UnaryRpc>(thread, core, *this); });
}

}  // namespace sigmill::server
