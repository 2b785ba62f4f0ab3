#include "sdk/agent/agent.h"

#include <csignal>
#include <system_error>
#include <thread>

#include "base/descriptor.h"
#include "base/thread_name.h"
#include "sdk/agent/answers.h"

namespace sigmill::agent {
namespace {

void Serve(RequestHandler& handler, const Descriptor& connection) {
  NameThisThread("agent-serve");
  const int yes = 1;
  setsockopt(connection.get(), SOL_SOCKET, SO_PASSCRED, &yes, sizeof yes);
  for (bool open = true; open;) {
    capi::Frame request;
    open = request.Receive(connection.get()) && handler.Answer(request).Send(connection.get());
  }
}

}  // namespace

absl::Status Run() {
  int type = 0;
  socklen_t size = sizeof type;
  if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_SEQPACKET) {
    return absl::InvalidArgumentError(
        "the C library and its modules start the agent by themselves");
  }
  if (daemon(/*nochdir=*/0, /*noclose=*/1) != 0) return absl::ErrnoToStatus(errno, "cannot fork");
  std::signal(SIGHUP, SIG_IGN);  // `pkill -HUP sigmill` is meant for a server

  RequestHandler handler;
  while (true) {
    char byte = 0;
    capi::SocketMessage<int> parcel(&byte, 1);
    if (TEMP_FAILURE_RETRY(recvmsg(STDIN_FILENO, &parcel.header, 0)) <= 0) std::_Exit(0);
    const std::optional<int> number = parcel.Attached(SCM_RIGHTS);
    if (!number) continue;  // there was no descriptor to spare
    try {
      std::thread(Serve, std::ref(handler), Descriptor(*number)).detach();
    } catch (const std::system_error&) {  // nor a thread; its caller sees the connection close
    }
  }
}

}  // namespace sigmill::agent
