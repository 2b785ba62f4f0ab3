#include "grpc/health/v1/health.grpc.pb.h"
#include "server/grpc/doors/doors.h"
#include "server/grpc/rpc.h"
#include "server/grpc/wire.h"

namespace sigmill::server {
namespace {

namespace health = grpc::health::v1;
using Report = health::HealthCheckResponse;

struct HealthService {
  // It empties the request, which may be large.
  [[nodiscard]] bool Knows(health::HealthCheckRequest& request) const {
    const std::string name = std::exchange(*request.mutable_service(), {});
    return name.empty() || std::ranges::count(port_status.services, name) != 0;
  }

  [[nodiscard]] Report::ServingStatus StatusOf(bool known) const {
    if (!known) return Report::SERVICE_UNKNOWN;
    return port_status.serving ? Report::SERVING : Report::NOT_SERVING;
  }

  Core& core;
  const PortStatus& port_status;
  health::Health::AsyncService service = {};
};

class CheckRpc final : public Rpc {
 public:
  CheckRpc(ServingThread& thread, HealthService& health) : Rpc(thread), health_(health) {}

 private:
  void Request(void* tag) override {
    health_.service.RequestCheck(&context_, &request_, &responder_, thread_.queue(),
                                 thread_.queue(), tag);
  }

  void OnArrival() override {
    const bool known = health_.Knows(request_);
    Report report;
    report.set_status(health_.StatusOf(known));
    responder_.Finish(
        report,
        known ? grpc::Status::OK : grpc::Status(grpc::NOT_FOUND, "there is no such service"),
        Await(finish_, [](bool /*ok*/) {}));
  }

  HealthService& health_;
  health::HealthCheckRequest request_;
  grpc::ServerAsyncResponseWriter<Report> responder_{&context_};
  Completion finish_;
};

class WatchRpc final : public Rpc, public ServingThread::Subscriber {
 public:
  WatchRpc(ServingThread& thread, HealthService& health) : Rpc(thread), health_(health) {}

 private:
  void Request(void* tag) override {
    health_.service.RequestWatch(&context_, &request_, &writer_, thread_.queue(), thread_.queue(),
                                 tag);
  }

  void OnArrival() override {
    known_ = health_.Knows(request_);
    memory_.emplace(health_.core.NewLease(*OriginOf(context_, thread_.listener())));
    if (const absl::Status held = memory_->Reserve(Memory::kCallBytes); !held.ok())
      return Finish(held);
    thread_.Subscribe(this);
    OnStatusChange();
  }

  void OnEnd() override {
    over_ = true;
    thread_.Unsubscribe(this);
  }

  void OnStatusChange() override {
    if (over_ || write_.pending()) return;
    const Report::ServingStatus status = health_.StatusOf(known_);
    if (status != sent_.status()) {
      sent_.set_status(status);
      writer_.Write(sent_, Await(write_, [this](bool ok) {
                      if (ok) OnStatusChange();
                    }));
    } else if (health_.port_status.stopping) {
      Finish(absl::UnavailableError("the server is stopping"));
    }
  }

  void Finish(const absl::Status& status) {
    over_ = true;
    writer_.Finish(ToGrpc(status, context_), Await(write_, [](bool /*ok*/) {}));
  }

  HealthService& health_;
  health::HealthCheckRequest request_;
  grpc::ServerAsyncWriter<Report> writer_{&context_};
  std::optional<Memory::Lease> memory_;
  Report sent_;
  Completion write_;
  bool known_ = false;
  bool over_ = false;
};

class HealthDoor final : public Door {
 public:
  HealthDoor(Core& core, const PortStatus& port_status) : health_{core, port_status} {}

  [[nodiscard]] std::string name() const override { return health::Health::service_full_name(); }
  grpc::Service& service() override { return health_.service; }

  void Open(ServingThread& thread) override {
    Rpc::Accept([&] { return std::make_shared<CheckRpc>(thread, health_); });
    Rpc::Accept([&] { return std::make_shared<WatchRpc>(thread, health_); });
  }

 private:
  HealthService health_;
};

}  // namespace

std::unique_ptr<Door> NewHealthDoor(Core& core, const PortStatus& port_status) {
  return std::make_unique<HealthDoor>(core, port_status);
}

}  // namespace sigmill::server
