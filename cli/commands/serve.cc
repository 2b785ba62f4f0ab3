#include <csignal>
#include <future>

#include "base/status.h"
#include "base/thread_name.h"
#include "cli/commands/all.h"
#include "cli/flags/engine.h"
#include "cli/terminal/log.h"
#include "cli/terminal/server_log.h"
#include "server/server.h"

namespace sigmill::cli {
namespace {

// It comes before any thread starts, so that all inherit its mask and only this thread takes these.
class Signals {
 public:
  Signals() {
    sigemptyset(&set_);
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&set_, signal);
    pthread_sigmask(SIG_BLOCK, &set_, nullptr);
  }

  // Returns false if it is time to stop. A second such signal then ends the process at once.
  bool Wait(std::chrono::nanoseconds time) {
    if (stopping_) return false;
    const timespec wait = {0, time.count()};
    const int signal = sigtimedwait(&set_, nullptr, &wait);
    reload = reload || signal == SIGHUP;
    if (signal != SIGINT && signal != SIGTERM) return true;
    stopping_ = true;
    sigdelset(&set_, SIGHUP);
    pthread_sigmask(SIG_UNBLOCK, &set_, nullptr);
    Log(Severity::kInfo, "stopping");
    return false;
  }

  bool reload = false;

 private:
  sigset_t set_{};
  bool stopping_ = false;
};

absl::StatusOr<Exit> ServeUntilStopped(server::Config config) {
  Signals signals;
  config.engine.log = Log;

  // Opening keys may take minutes, and a server that has not started has nothing to finish.
  auto starting = std::async(std::launch::async, [&] {
    NameThisThread("start");
    return server::Server::Start(std::move(config));
  });
  const auto started = [&](std::chrono::milliseconds wait) {
    return starting.wait_for(wait) == std::future_status::ready;
  };
  while (!started(std::chrono::milliseconds(50))) {
    if (!signals.Wait({}) && !started(std::chrono::seconds(1))) std::_Exit(0);
  }
  SIGMILL_ASSIGN_OR_RETURN(auto server, starting.get());
  while (signals.Wait(server::Server::kTick)) server->Tick(std::exchange(signals.reload, false));
  if (const absl::Status stopped = server->Stop(); !stopped.ok()) {
    Log(Severity::kError, std::string(stopped.message()));
    std::_Exit(static_cast<int>(Exit::kItemFailed));
  }
  server.reset();
  Log(Severity::kInfo, "stopped");
  return Exit::kOk;
}

class ServeCommand final : public Command {
 public:
  explicit ServeCommand(CLI::App& parent)
      : Command(parent, "serve", "Run the gRPC service",
                {"sigmill serve --keys keyring", "sigmill serve --config sigmill.toml --check"}) {
    AddText(app_, "--config", config_.file, "FILE",
            "The configuration, which the other flags override");
    app_.add_flag("--check", check_, "Check the configuration, keys and certificates, and exit");
    AddKeyDirectory(app_, config_.keys);
    AddPassphrase(app_, config_.passphrase);
    AddText(app_, "--listen", config_.listen, "ADDRESS",
            "For gRPC: HOST:PORT or unix:PATH [127.0.0.1:50051]");
    AddText(app_, "--http", config_.monitoring, "ADDRESS",
            "For the dashboard and /metrics [127.0.0.1:9464]");
    AddText(app_, "--api", config_.api, "ADDRESS",
            "For Vault's Transit API and AWS KMS's, over HTTP [none]");
    app_.add_flag("--manage-keys,!--no-manage-keys", config_.manage_keys,
                  "Let callers create, rotate, disable and enable keys");
    app_.add_flag("--kms,!--no-kms", config_.kms, "Also serve Google Cloud KMS's signing API");
    app_.add_flag("--short-prehash", config_.short_prehash,
                  "Sign pre-hashes that are weaker than their key, too");
    app_.add_flag("--allow-insecure", config_.allow_insecure,
                  "Leave loopback without TLS, or admit anyone without callers");
    AddEngineFlags(app_, config_.engine);
  }

  absl::StatusOr<Exit> Run() override {
    if (!config_.file.empty()) {
      SIGMILL_ASSIGN_OR_RETURN(config_, server::ReadConfig(config_.file));
      for (CLI::Option* flag : app_.get_options()) {  // they go on top of the file
        if (flag->count() > 0) flag->run_callback();
      }
    }
    if (!check_) return ServeUntilStopped(config_);
    size_t warnings = 0;
    config_.engine.log = [&](Severity severity, const std::string& text) {
      warnings += severity == Severity::kInfo ? 0 : 1;
      severity == Severity::kInfo ? Say(text) : Warn(text);
    };
    SIGMILL_RETURN_IF_ERROR(server::Server::Check(config_));
    Say(warnings == 0 ? "the configuration is good"
                      : "the configuration can be used, but see the warnings above");
    return Exit::kOk;
  }

 private:
  server::Config config_;
  bool check_ = false;
};

}  // namespace

std::unique_ptr<Command> NewServe(CLI::App& parent) {
  return std::make_unique<ServeCommand>(parent);
}

}  // namespace sigmill::cli
