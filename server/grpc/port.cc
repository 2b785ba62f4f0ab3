#include "server/grpc/port.h"

#include <grpcpp/server.h>

#include <algorithm>
#include <climits>
#include <future>

#include "base/limits.h"
#include "base/status.h"
#include "base/thread_name.h"
#include "server/grpc/doors/doors.h"
#include "server/grpc/tls_credentials.h"

namespace sigmill::server {
namespace {

using namespace std::chrono_literals;

void SetLimits(const Config& config, grpc::ServerBuilder& builder) {
  // This frees what a lost client holds.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // A client may do the same. By default, gRPC ends one that pings more than once in five minutes.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 500);
  if (config.connection_age.count() > 0) {  // calls in progress may go on for as long as they need
    builder.AddChannelArgument(
        GRPC_ARG_MAX_CONNECTION_AGE_MS,
        static_cast<int>(std::chrono::milliseconds(config.connection_age).count()));
  }
  // Nothing reads its counts, and all threads would write to them for each call.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.SetMaxReceiveMessageSize(limits::kRequestBytes);
  // These bound what a stranger can make gRPC hold. It would inflate a message before it checks
  // its size, so ParseRequest does that.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  // Or else a stream that is paused would go on to buffer megabytes. A request that is being read
  // gets a larger window.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 256 << 10);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 1024);
#ifdef GRPC_ARG_SERVER_MAX_PENDING_REQUESTS
  // Newer gRPC drops calls of a burst by itself, with no hint and no audit line. The core sheds.
  builder.AddChannelArgument(GRPC_ARG_SERVER_MAX_PENDING_REQUESTS, INT_MAX - 1);
  builder.AddChannelArgument(GRPC_ARG_SERVER_MAX_PENDING_REQUESTS_HARD_LIMIT, INT_MAX);
#endif
}

}  // namespace

GrpcPort::GrpcPort() : port_status_(std::make_unique<PortStatus>()) {}

absl::StatusOr<std::unique_ptr<GrpcPort>> GrpcPort::Open(const Config& config, const Budget& budget,
                                                         Core& core,
                                                         const Latest<TlsMaterial>& tls) {
  std::unique_ptr<GrpcPort> port(new GrpcPort);
  SIGMILL_ASSIGN_OR_RETURN(Address wanted, Address::Parse(config.listen));
  if (wanted.host == "0.0.0.0") wanted.host = "[::]";  // to gRPC's users they are the same
  SIGMILL_ASSIGN_OR_RETURN(
      port->listener_,
      Listener::Open(wanted, {"gRPC", budget.grpc_connections, 2s, config.engine.log,
                              [&core] { return core.state()->admits_by_user(); }}));
  grpc::ServerBuilder builder;
  SetLimits(config, builder);
  port->credentials_ =
      tls.get() != nullptr ? NewTlsCredentials(tls) : grpc::InsecureServerCredentials();
  const std::shared_ptr acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, port->credentials_);

  port->doors_.push_back(NewSignerDoor(core));
  if (config.manage_keys) port->doors_.push_back(NewKeysDoor(core));
  if (config.kms) port->doors_.push_back(NewKmsDoor(core));
  for (const auto make : {NewHealthDoor, NewReflectionDoor, NewAlphaReflectionDoor}) {
    port->doors_.push_back(make(core, *port->port_status_));
  }
  for (const auto& door : port->doors_) {
    builder.RegisterService(&door->service());
    port->port_status_->services.push_back(door->name());
  }
  while (port->threads_.size() < ServingThreads()) {
    port->threads_.push_back(
        std::make_unique<ServingThread>(builder.AddCompletionQueue(), *port->listener_));
  }

  port->server_ = builder.BuildAndStart();
  if (port->server_ == nullptr) return absl::InternalError("gRPC does not start");
  for (const auto& thread : port->threads_) {
    for (const auto& door : port->doors_) door->Open(*thread);
    thread->Start();
  }
  port->listener_->Start([acceptor](Descriptor connection, int listening_socket) {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters given;
    given.listener_fd = listening_socket;
    given.fd = connection.release();
    acceptor->HandleNewConnection(&given);
  });
  port->guard_.emplace(*port->listener_, budget.memory, config.engine.log);
  return port;
}

GrpcPort::~GrpcPort() {
  if (server_ != nullptr) Drain({});
  for (const auto& thread : threads_) thread->Stop();
}

void GrpcPort::NotifySubscribers() {
  for (const auto& thread : threads_) thread->NotifySubscribers();
}

void GrpcPort::SetServing(bool serving) {
  if (port_status_->serving.exchange(serving) != serving) NotifySubscribers();
}

void GrpcPort::ReplaceBlockedThreads() {
  for (const auto& thread : threads_) thread->ReplaceIfBlocked();
}

void GrpcPort::Drain(std::chrono::seconds timeout) {
  listener_->Close();
  if (!port_status_->stopping.exchange(true)) NotifySubscribers();
  const std::future<void> down = std::async(std::launch::async, [&] {
    NameThisThread("grpc-shutdown");
    server_->Shutdown(std::chrono::system_clock::now() + timeout);
  });
  // gRPC also waits for each client to take its leave, which a frozen one never does.
  for (Clock::time_point busy = Clock::now(); down.wait_for(20ms) == std::future_status::timeout;) {
    if (std::ranges::any_of(threads_, &ServingThread::held)) busy = Clock::now();
    if (Clock::now() > busy + 2s) listener_->HangUp();
  }
}

}  // namespace sigmill::server
