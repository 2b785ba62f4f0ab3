#include "server/server.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/swap.h"
#include "base/text.h"
#include "base/thread_name.h"
#include "server/config/reloader.h"
#include "server/core/core.h"
#include "server/grpc/port.h"
#include "server/http/server.h"
#include "server/http_api/exchange.h"
#include "server/monitoring/routes.h"

namespace sigmill::server {
namespace {

using namespace std::chrono_literals;

absl::Status CheckExposure(const Config& config, const std::string& address, const char* protocol,
                           const Policy& policy) {
  SIGMILL_ASSIGN_OR_RETURN(const Address port, Address::Parse(address));
  std::vector<std::string> lacking;
  if (config.tls.certificate.empty()) lacking.emplace_back("[tls]");
  if (policy.open) lacking.emplace_back("a [caller]");
  if (!port.IsLocal() && !lacking.empty()) {
    const std::string fault = absl::StrCat(
        address, " is not loopback, and the configuration lacks ", absl::StrJoin(lacking, " and "));
    if (!config.allow_insecure) {
      return absl::FailedPreconditionError(fault +
                                           "; to serve all the same, give --allow-insecure");
    }
    config.engine.log(Severity::kWarning, fault);
  }
  if (policy.open) {
    config.engine.log(
        config.allow_insecure ? Severity::kWarning : Severity::kInfo,
        absl::StrCat("no caller is configured, so ",
                     config.allow_insecure ? "whoever reaches" : "this user and root, through",
                     " the ", protocol, config.allow_insecure ? " port" : " port,", " may use",
                     config.manage_keys ? " and change" : "", " every key"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Reloader>> LoadState(const Config& config) {
  if (config.keys.empty()) {
    return absl::InvalidArgumentError("give --keys DIR, or set keys in the configuration");
  }
  SIGMILL_ASSIGN_OR_RETURN(std::shared_ptr<Reloader> reloader, Reloader::Load(config));
  SIGMILL_ASSIGN_OR_RETURN(const Address monitoring, Address::Parse(config.monitoring));
  if (monitoring.IsUnix())
    return absl::InvalidArgumentError("the monitoring port must be HOST:PORT");
  const std::shared_ptr<const Policy> policy = reloader->state().get()->policy;
  if (!monitoring.IsLocal() && policy->monitors && !config.monitoring_tls) {
    config.engine.log(Severity::kWarning,
                      "without monitoring.tls, its tokens cross the network in the clear");
  } else if (!monitoring.IsLocal() && !policy->monitors) {
    config.engine.log(Severity::kInfo, "without monitoring.tokens, whoever reaches " +
                                           config.monitoring +
                                           " sees the names of keys and callers");
  }
  SIGMILL_RETURN_IF_ERROR(CheckExposure(config, config.listen, "gRPC", *policy));
  if (!config.api.empty())
    SIGMILL_RETURN_IF_ERROR(CheckExposure(config, config.api, "HTTP API's", *policy));
  return reloader;
}

class RunningServer final : public Server {
 public:
  explicit RunningServer(Config config) : config_(std::move(config)) {}

  ~RunningServer() override {
    if (api_ != nullptr) api_->Drain({});
    if (reloader_ != nullptr) reloader_->Stop();
  }

  absl::Status Start() {
    SIGMILL_ASSIGN_OR_RETURN(reloader_, LoadState(config_));
    reloader_->Start();
    Core::Options options = {config_.engine, config_.audit, config_.streams_per_caller,
                             budget_.calls};
    options.engine.cuda.pinned_bytes = budget_.pinned;
    options.engine.await_gpus = true;
    if (config_.manage_keys) options.change_key = std::bind_front(&Reloader::ChangeKey, reloader_);
    SIGMILL_ASSIGN_OR_RETURN(core_, Core::Start(reloader_->state(), std::move(options)));
    reloader_->Observe(std::bind_front(&Core::NoteReload, core_.get()));
    reloader_->StartRemembering();
    SIGMILL_ASSIGN_OR_RETURN(
        monitoring_listener_,
        Listener::Open(*Address::Parse(config_.monitoring),
                       {"HTTP", budget_.monitoring_connections, 0ms, config_.engine.log}));
    SIGMILL_ASSIGN_OR_RETURN(grpc_, GrpcPort::Open(config_, budget_, *core_, reloader_->tls()));
    if (!config_.api.empty()) SIGMILL_RETURN_IF_ERROR(StartApi());
    StartMonitoring();
    grpc_->SetServing(Serving());
    config_.engine.log(Severity::kInfo,
                       IsKeptOutOfSwap()
                           ? "memory is locked against swapping"
                           : "memory may be swapped, since RLIMIT_MEMLOCK is not unlimited");
    config_.engine.log(Severity::kInfo,
                       absl::StrCat("keeping to ", budget_.memory >> 20, " MiB and ",
                                    budget_.grpc_connections, " connections"));
    config_.engine.log(Severity::kInfo,
                       absl::StrCat("serving gRPC on ", grpc_->listener().address().ToString(),
                                    " and HTTP on ", monitoring_listener_->address().ToString()));
    return absl::OkStatus();
  }

  void Tick(bool reload) override {
    if (reload) {
      core_->ReopenAuditLog();
      reloader_->ReloadAll();
    }
    core_->streams().ReviewAll(Phase::kServing);
    grpc_->ReplaceBlockedThreads();
    grpc_->SetServing(Serving());
  }

  // Streams that keep sending get half of the time, and the other half is for what they have sent.
  absl::Status Stop() override {
    accepting_ = false;
    grpc_->SetServing(false);
    for (const auto end = Clock::now() + config_.shutdown_delay; Clock::now() < end;) {
      std::this_thread::sleep_for(std::min<Clock::duration>(kTick, end - Clock::now()));
      Tick(false);
    }
    const Clock::time_point halfway = Clock::now() + 500ms * config_.shutdown_drain.count();
    const Clock::time_point end = Clock::now() + config_.shutdown_drain;
    drained_ = std::async(std::launch::async, [this] {
      NameThisThread("drain");
      const std::jthread beside([this] {
        if (api_ != nullptr) api_->Drain(config_.shutdown_drain);
      });
      grpc_->Drain(config_.shutdown_drain);
    });
    const AuditLog* const audit = core_->audit();
    while (drained_.wait_for(0s) == std::future_status::timeout ||
           (audit != nullptr && !audit->idle())) {
      if (Clock::now() > end && audit != nullptr && audit->stalled()) {
        return absl::DataLossError(
            "the audit log's disk does not answer, so its last lines are lost");
      }
      if (Clock::now() > end + 5s && core_->changing_a_key()) {
        return absl::DataLossError(
            "the key directory's disk does not answer, so a change may be unfinished");
      }
      core_->streams().ReviewAll(Clock::now() < halfway ? Phase::kEndIdleStreams
                                                        : Phase::kEndAllStreams);
      grpc_->ReplaceBlockedThreads();
      std::this_thread::sleep_for(20ms);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status StartApi() {
    SIGMILL_ASSIGN_OR_RETURN(api_listener_, Listener::Open(*Address::Parse(config_.api),
                                                           {"HTTP API", budget_.api_connections, 2s,
                                                            config_.engine.log}));
    const Address& address = api_listener_->address();
    const std::chrono::seconds age = config_.connection_age;
    api_ = HttpServer::Start(
        *api_listener_,
        {.exchanges =
             ApiExchanges(*core_, {address, !config_.tls.certificate.empty(), config_.host_names},
                          [this] { return Serving(); }),
         .thread_name = "http-api",
         .threads = ServingThreads(),
         .tls = &reloader_->tls(),
         .asks_for_certificates = true,
         .connection_age = age > 0s ? std::optional(age) : std::nullopt,
         .checks_users = [this] { return core_->state()->admits_by_user(); }});
    config_.engine.log(Severity::kInfo, "serving the HTTP API on " + address.ToString());
    return absl::OkStatus();
  }

  void StartMonitoring() {
    const MonitoredParts parts = {*core_,
                                  history_.emplace(*core_, !grpc_->listener().address().IsUnix()),
                                  *reloader_,
                                  budget_,
                                  grpc_->listener(),
                                  *monitoring_listener_,
                                  api_listener_.get(),
                                  started_,
                                  [this] { return Ready(); },
                                  [this] { return !accepting_; }};
    Site site = {
        MonitoringRoutes(parts),
        [this](std::string_view header) { return MayMonitor(*core_->state()->policy, header); },
        {monitoring_listener_->address(), config_.monitoring_tls, config_.host_names},
        budget_.monitoring_connections};
    monitoring_ = HttpServer::Start(*monitoring_listener_,
                                    {.exchanges = SiteExchanges(std::move(site)),
                                     .thread_name = "monitoring",
                                     .tls = config_.monitoring_tls ? &reloader_->tls() : nullptr,
                                     .connection_age = 0s});
  }

  // For those who have a connection, and for those who need one.
  [[nodiscard]] bool Serving() const { return accepting_ && core_->CanSign(); }
  [[nodiscard]] bool Ready() const {
    return Serving() && !grpc_->listener().refusing() && !(api_ && api_listener_->refusing());
  }

  const absl::Time started_ = absl::Now();
  const Config config_;
  const Budget budget_ =
      Budget::For(config_.memory_bytes, config_.connections, !config_.api.empty());
  std::atomic<bool> accepting_ = true;
  std::shared_ptr<Reloader> reloader_;
  std::unique_ptr<Listener> api_listener_;
  std::unique_ptr<HttpServer> api_;  // it must outlast the core's threads
  std::unique_ptr<Core> core_;
  std::optional<History> history_;
  std::unique_ptr<GrpcPort> grpc_;
  std::unique_ptr<Listener> monitoring_listener_;
  std::unique_ptr<HttpServer> monitoring_;
  std::future<void> drained_;
};

}  // namespace

absl::Status Server::Check(const Config& config) {
  SIGMILL_ASSIGN_OR_RETURN(const std::shared_ptr<Reloader> loaded, LoadState(config));
  if (const auto state = loaded->state().get(); !state->stray_rules.tables.empty()) {
    return absl::InvalidArgumentError(
        "no key is named " + Quoted(state->stray_rules.tables[0]) +
        "; mend the name of its table, or give that planned = true if the key is yet to come");
  }
  return config.audit.file.empty() ? absl::OkStatus() : LogFile::Check(config.audit.file);
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Config config) {
  auto server = std::make_unique<RunningServer>(std::move(config));
  SIGMILL_RETURN_IF_ERROR(server->Start());
  return server;
}

}  // namespace sigmill::server
