// The way of every call that has one request and one reply. A handler validates and returns; the
// engine's thread finishes the call, so no thread waits for it.
#pragma once

#include <grpcpp/support/server_callback.h>

#include <memory>

#include "base/status.h"
#include "google/protobuf/arena.h"
#include "server/transport.h"
#include "server/work.h"

namespace sigmill::server {

// What a handler leaves for the engine. Null if it has filled in the reply itself.
using Handled = absl::StatusOr<std::unique_ptr<Work>>;

template <class Request, class Reply>
class Unary {
 public:
  using Handler = Handled (*)(Call&, const Request&, Reply&);

  Unary(const Backing& backing, Method method, grpc::CallbackServerContext& context,
        grpc::ByteBuffer& out)
      : context_(context),
        reactor_(context.DefaultReactor()),
        out_(out),
        call_(backing, method, OriginOf(context)) {}

  // Answers, now or later, and then deletes this object.
  grpc::ServerUnaryReactor* Serve(const grpc::ByteBuffer& in, Handler handler) {
    grpc::ServerUnaryReactor* const reactor = reactor_;
    if (const absl::Status status = Start(in, handler); !status.ok()) Finish(status);
    return reactor;
  }

 private:
  absl::Status Start(const grpc::ByteBuffer& in, Handler handler) {
    SIGMILL_RETURN_IF_ERROR(call_.Authenticate());
    SIGMILL_RETURN_IF_ERROR(ParseRequest(in, request_));
    SIGMILL_ASSIGN_OR_RETURN(work_, handler(call_, request_, reply_));
    if (auto request = work_ != nullptr ? work_->ForEngine() : std::nullopt) {
      // gRPC keeps the request's bytes too, beside the parsed copy.
      return call_.Submit(*std::move(request),
                          {.cancelled = [this] { return context_.IsCancelled(); },
                           .bytes = 2 * in.Length(),
                           .lend_thread = true},
                          [this](const absl::Status& status) { Finish(status); });
    }
    Finish(absl::OkStatus());
    return absl::OkStatus();
  }

  void Finish(absl::Status status) {
    if (status.ok() && work_ != nullptr) work_->deliver();
    if (status.ok()) {
      status = SerializeReply(reply_, work_ != nullptr ? work_->encoded : grpc::Slice(), out_);
    }
    reactor_->Finish(ToGrpc(call_.Conclude(status), context_));  // with an error, no reply is sent
    delete this;
  }

  grpc::CallbackServerContext& context_;
  grpc::ServerUnaryReactor* const reactor_;
  grpc::ByteBuffer& out_;
  Call call_;
  google::protobuf::Arena arena_;
  Request& request_ = *google::protobuf::Arena::CreateMessage<Request>(&arena_);
  Reply reply_;
  std::unique_ptr<Work> work_;
};

template <class Request, class Reply>
grpc::ServerUnaryReactor* ServeUnary(const Backing& backing, Method method,
                                     Handled (*handler)(Call&, const Request&, Reply&),
                                     grpc::CallbackServerContext* context,
                                     const grpc::ByteBuffer* in, grpc::ByteBuffer* out) {
  return (new Unary<Request, Reply>(backing, method, *context, *out))->Serve(*in, handler);
}

}  // namespace sigmill::server
