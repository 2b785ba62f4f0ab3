// The real server and engine over a back end that costs nothing: its signatures are zeros. It takes
// a key directory and perhaps a configuration, and runs until it is killed.
#include <atomic>
#include <cstdio>
#include <thread>

#include "bench/service/blanks.h"
#include "bench/tapped_backend.h"
#include "server/process.h"
#include "server/server.h"

namespace sigmill {
namespace {

std::atomic<bool> self_tests_are_over = false;

Result<> SignNothing(Worker& real, Algorithm algorithm, std::span<const SignItem> items) {
  return self_tests_are_over ? bench::WriteBlanks(algorithm, items) : real.Sign(algorithm, items);
}

}  // namespace
}  // namespace sigmill

int main(int argc, char** argv) {
  using namespace sigmill;
  server::TuneProcess();
  server::Config config;
  if (argc == 3) config = server::ReadConfig(argv[2]).value();
  config.keys = argc >= 2 ? argv[1] : "";
  config.listen = config.monitoring = "127.0.0.1:0";
  config.engine.backend = "portable";
  config.engine.new_cpu_backend = [](std::string_view) {
    return std::make_unique<bench::TappedBackend>("null", SignNothing);
  };
  config.engine.log = [](Severity, const std::string& line) {
    self_tests_are_over = self_tests_are_over || line.starts_with("serving");
    std::fprintf(stderr, "%s\n", line.c_str());
  };
  const auto running = server::Server::Start(config);
  for (; running.ok(); std::this_thread::sleep_for(server::Server::kTick)) (*running)->Tick(false);
  std::fprintf(stderr, "%s\n", running.status().ToString().c_str());
  return 1;
}
