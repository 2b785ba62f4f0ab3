// The way of every call that has one request and one reply.
#pragma once

#include <grpcpp/support/async_unary_call.h>

#include <functional>

#include "base/status.h"
#include "server/grpc/serving_thread.h"
#include "server/grpc/wire.h"

namespace sigmill::server {

// What a reply has beside its message.
struct ReplyParts {
  std::function<void()> complete = {};                     // fills in what waited for the engine
  std::function<std::vector<grpc::Slice>()> encoded = {};  // further fields, in the wire format
};

// A handler admits the call and adds its items. The request and the reply outlive the call.
using Handled = absl::StatusOr<ReplyParts>;

struct UnaryMethod {
  using Responder = grpc::ServerAsyncResponseWriter<grpc::ByteBuffer>;
  using Message = google::protobuf::Message;

  // `ask` is the service's Request function for the method.
  template <class Service, class Ask, class Request, class Reply>
  UnaryMethod(Method method, Service& service, Ask ask,
              Handled (*handler)(Call&, const Request&, Reply&))
      : name(method),
        blank_request(Request::default_instance()),
        blank_reply(Reply::default_instance()),
        request(std::bind_front(ask, &service)),
        handle([handler](Call& call, const Message& in, Message& out) {
          return handler(call, static_cast<const Request&>(in), static_cast<Reply&>(out));
        }) {}

  // It must outlive the thread.
  void Open(Core& core, ServingThread& thread) const;

  Method name;
  const Message& blank_request;
  const Message& blank_reply;
  std::function<void(grpc::ServerContext*, grpc::ByteBuffer*, Responder*, grpc::CompletionQueue*,
                     grpc::ServerCompletionQueue*, void*)>
      request;
  std::function<Handled(Call&, const Message&, Message&)> handle;
};

}  // namespace sigmill::server
