// The life of one RPC on a completion queue. Each operation that is under way owns the RPC, so it
// goes when the last has ended.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>

#include <atomic>
#include <functional>
#include <memory>

#include "server/grpc/serving_thread.h"

namespace sigmill::server {

class Rpc : public std::enable_shared_from_this<Rpc> {
 public:
  using Factory = std::function<std::shared_ptr<Rpc>()>;

  // Keeps one RPC of `make` waiting for a client, until the server is shut down. With only one on
  // each thread, gRPC passes the calls that a busy thread cannot take to the others.
  static void Accept(Factory make);

  virtual ~Rpc() = default;

 protected:
  explicit Rpc(ServingThread& thread) : thread_(thread), hold_(thread) {}

  // Asks gRPC for the next call of its method.
  virtual void Request(void* tag) = 0;
  virtual void OnArrival() = 0;

  // The client has been answered, or has gone. Operations may still be under way.
  virtual void OnEnd() {}

  void* Await(Completion& operation, std::function<void(bool ok)> then) {
    return operation.Then(shared_from_this(), std::move(then));
  }

  // `step`, owning the RPC.
  template <class Step>
  auto Owning(Step step) {
    return [self = shared_from_this(), step](const auto&... arguments) { step(arguments...); };
  }

  // Frees a request as it came, so that its connection is not blamed for holding it.
  void FreeRequest(grpc::ByteBuffer& wire, const Origin& origin) const {
    thread_.listener().NoteTaken(origin.peer, wire.Length());
    wire.Clear();
  }

  // From any thread. gRPC's own answer may be asked for only after the end.
  [[nodiscard]] bool cancelled() const { return cancelled_; }

  ServingThread& thread_;
  const ServingThread::Hold hold_;  // it outlasts the context
  grpc::ServerContext context_;

 private:
  Completion arrival_;
  Completion end_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace sigmill::server
