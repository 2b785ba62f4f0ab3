#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <atomic>
#include <chrono>

#include "base/status.h"
#include "proto/limits.h"
#include "server/http.h"
#include "server/metrics.h"
#include "server/signer_service.h"

namespace sigmill::server {
namespace {

constexpr std::chrono::seconds kDrainTime{10};

class RunningServer final : public Server {
 public:
  RunningServer(keys::KeyDirectory keys, std::unique_ptr<Engine> engine)
      : keys_(std::move(keys)), metrics_(*engine), engine_(std::move(engine)) {}

  ~RunningServer() override {
    accepting_ = false;
    if (grpc_ == nullptr) return;
    grpc_->GetHealthCheckService()->Shutdown();
    grpc_->Shutdown(std::chrono::system_clock::now() + kDrainTime);
  }

  absl::Status Listen(const ServerOptions& options) {
    SIGMILL_ASSIGN_OR_RETURN(grpc_address_, Address::Parse(options.listen));
    SIGMILL_ASSIGN_OR_RETURN(const Address http, Address::Parse(options.http));
    SIGMILL_ASSIGN_OR_RETURN(http_, HttpServer::Start(http, Routes()));

    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(grpc_address_.ToString(), grpc::InsecureServerCredentials(), &port);
    // By default a second server would share the port in silence, and take half of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(limits::kRequestBytes);
    builder.RegisterService(service_.get());
    grpc_ = builder.BuildAndStart();
    if (grpc_ == nullptr) return grpc_address_.WhyNotListening("gRPC");
    grpc_address_.port = port;
    grpc_->GetHealthCheckService()->SetServingStatus("sigmill.v1.Signer", true);
    accepting_ = true;
    return absl::OkStatus();
  }

  [[nodiscard]] const Address& grpc_address() const override { return grpc_address_; }
  [[nodiscard]] const Address& http_address() const override { return http_->address(); }

 private:
  HttpServer::Routes Routes() {
    using Page = HttpServer::Page;
    return {
        {"/metrics",
         [this] {
           return Page{200, metrics_.Scrape(), "text/plain; version=0.0.4; charset=utf-8"};
         }},
        {"/healthz", [] { return Page{200, "ok\n"}; }},
        {"/readyz",
         [this] {
           const bool ready =
               accepting_ && std::ranges::any_of(engine_->backends(), &BackendStatus::in_service);
           return ready ? Page{200, "ready\n"} : Page{503, "not ready\n"};
         }},
    };
  }

  // The engine may still be working for calls that were cancelled, so it ends before what they use.
  const keys::KeyDirectory keys_;
  Metrics metrics_;
  const std::unique_ptr<Engine> engine_;
  const Backing backing_{keys_, *engine_, metrics_};
  const std::unique_ptr<grpc::Service> service_ = NewSignerService(backing_);
  std::atomic<bool> accepting_ = false;
  Address grpc_address_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<grpc::Server> grpc_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options,
                                                      keys::KeyDirectory keys,
                                                      std::unique_ptr<Engine> engine) {
  auto server = std::make_unique<RunningServer>(std::move(keys), std::move(engine));
  SIGMILL_RETURN_IF_ERROR(server->Listen(options));
  return server;
}

}  // namespace sigmill::server
