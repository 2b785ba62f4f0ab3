#include "sdk/c/launcher.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

namespace sigmill::capi {
namespace {

namespace fs = std::filesystem;

// The host's variables pass to the agent, since a passphrase_command may need any of them. These
// are meant for the host's own libraries.
constexpr std::array kWithheld = {"LD_", "OPENSSL_", "GRPC_", "MALLOC_CONF="};
constexpr char kPassedAllTheSame[] = "GRPC_DEFAULT_SSL_";

// The program that was built or installed with this library. It is never taken from the PATH.
fs::path FindProgram() {
  Dl_info self = {};
  dladdr(kWithheld.data(), &self);
  std::error_code ignored;
  const fs::path folder = fs::canonical(self.dli_fname, ignored).parent_path();
  const fs::path built = folder / "../bin/sigmill";
  return (fs::exists(built, ignored) ? built : folder / SIGMILL_INSTALLED_PROGRAM)
      .lexically_normal();
}

// As the library is loaded, since its path may be relative. Threads may outlive exit handlers.
const fs::path& program = *new fs::path(FindProgram());

}  // namespace

Launcher::Launcher() {
  if (environ == nullptr || getauxval(AT_SECURE) != 0) return;  // as in a setuid program
  for (char** next = environ; *next != nullptr; ++next) {
    const auto begins = [&](const char* start) {
      return std::string_view(*next).starts_with(start);
    };
    if (begins(kPassedAllTheSame) || std::ranges::none_of(kWithheld, begins))
      environment_.emplace_back(*next);
  }
}

Socket Launcher::Launch() const {
  auto [ours, theirs] = Socket::Pair(SOCK_SEQPACKET);
  std::vector<const char*> variables;
  for (const std::string& variable : environment_) variables.push_back(variable.c_str());
  variables.push_back(nullptr);
  const char* const arguments[] = {"sigmill", "agent", nullptr};

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t signals;
  posix_spawnattr_init(&signals);
  sigset_t set;
  sigemptyset(&set);
  posix_spawnattr_setsigmask(&signals, &set);
  sigfillset(&set);
  posix_spawnattr_setsigdefault(&signals, &set);
  posix_spawnattr_setflags(&signals, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t child = 0;
  const int error =
      posix_spawn(&child, program.c_str(), &files, &signals, const_cast<char**>(arguments),
                  const_cast<char**>(variables.data()));
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&signals);
  const std::string failed = "cannot start the library's agent, " + program.string() + ": ";
  if (error != 0) throw Failure(SIGMILL_INTERNAL, failed + std::generic_category().message(error));

  // It forks at once, and its first half exits. The host's own wait() may get there first.
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status != 0) throw Failure(SIGMILL_INTERNAL, failed + "it fails; run it by hand to see why");
  return std::move(ours);
}

}  // namespace sigmill::capi
