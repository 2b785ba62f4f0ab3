#include <csignal>

#include "base/status.h"
#include "cli/commands.h"
#include "cli/log.h"
#include "server/server.h"

namespace sigmill::cli {

absl::StatusOr<Exit> Serve(const Arguments& arguments) {
  server::Config config = arguments.config;
  if (arguments.check) {
    config.engine.log = [](Severity /*severity*/, const std::string& text) { Say(text); };
    SIGMILL_RETURN_IF_ERROR(server::Server::Check(config));
    Say("the configuration is good");
    return Exit::kOk;
  }

  // Before any thread starts, so that all inherit the mask and only this one takes these.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  config.engine.log = Log;
  SIGMILL_ASSIGN_OR_RETURN(auto server, server::Server::Start(std::move(config)));
  const timespec tick = {0, std::chrono::nanoseconds(server::Server::kTick).count()};
  for (int signal = 0; signal != SIGINT && signal != SIGTERM;
       signal = sigtimedwait(&signals, nullptr, &tick)) {
    server->Tick(signal == SIGHUP);
  }
  sigdelset(&signals, SIGHUP);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);  // a second signal ends the process at once
  Log(Severity::kInfo, "stopping");
  server.reset();
  Log(Severity::kInfo, "stopped");
  return Exit::kOk;
}

}  // namespace sigmill::cli
