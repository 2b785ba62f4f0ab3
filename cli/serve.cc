#include <csignal>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cli/commands.h"
#include "cli/log.h"
#include "server/server.h"

namespace sigmill::cli {

absl::StatusOr<Exit> Serve(const Arguments& arguments) {
  // Before any thread starts, so that all inherit the mask and only sigwait takes these.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);

  SIGMILL_ASSIGN_OR_RETURN(auto keys, keys::KeyDirectory::Load(arguments.key_directory));
  const size_t count = keys.keys().size();
  Log(count == 0 ? Severity::kWarning : Severity::kInfo,
      absl::StrCat("keys in ", arguments.key_directory, ": ", count));

  EngineOptions options = arguments.engine;
  options.log = Log;
  SIGMILL_ASSIGN_OR_RETURN(auto engine, Engine::Start(std::move(options)));
  SIGMILL_ASSIGN_OR_RETURN(
      const auto server,
      server::Server::Start(arguments.ports, std::move(keys), std::move(engine)));
  if (!server->grpc_address().IsLoopback()) {
    Log(Severity::kWarning,
        "there is no TLS or authentication: whoever reaches the gRPC port can sign with every key");
  }
  Log(Severity::kInfo, absl::StrCat("serving gRPC on ", server->grpc_address().ToString(),
                                    " and HTTP on ", server->http_address().ToString()));

  int signal = 0;
  sigwait(&stop, &signal);
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);  // a second signal ends the process at once
  Log(Severity::kInfo, "stopping");
  return Exit::kOk;
}

}  // namespace sigmill::cli
