#include "cli/flags/engine.h"

#include "cli/terminal/log.h"

namespace sigmill::cli {

void AddEngineFlags(CLI::App& app, EngineOptions& engine, CLI::Option* server) {
  std::vector<std::pair<std::string, std::string>> backends;
  for (const std::string& name : BackendChoices()) backends.emplace_back(name, name);
  const std::vector options = {
      AddChoice(app, "--backend", engine.backend, backends,
                "Only auto routes and fails over [auto]"),
      app.add_option("--threads", engine.threads,
                     "CPU workers [one for each core; fewer beside a GPU]")
          ->check(CLI::Range(1, kMaxThreads))
          ->type_name("N"),
      app.add_option("--gpus", engine.gpus, "The GPUs to use, such as 0,2 [all]")
          ->delimiter(',')
          ->allow_extra_args(false)
          ->type_name("LIST"),
      app.add_option("--gpu-min-batch", engine.gpu_min_batch,
                     "Under auto, fewer items go to the CPU [8]")
          ->check(CLI::Range(1, 1 << 30))
          ->type_name("N"),
      app.add_option("--gpu-streams", engine.cuda.streams, "On each GPU [by its size]")
          ->check(CLI::Range(1, kMaxGpuStreams))
          ->type_name("N"),
      app.add_option("--gpu-slots", engine.cuda.slots,
                     "The most messages that a stream takes at once [by the GPU's size]")
          ->check(CLI::Range(1, kMaxGpuSlots))
          ->type_name("N"),
      app.add_flag_function(
          "--verify-after-sign,!--no-verify-after-sign",
          [&](int64_t votes) { engine.verify_after_sign = votes > 0; },
          "Verify every signature before its release [on a GPU]")};
  for (CLI::Option* option : options) {
    option->group("Engine");
    if (server != nullptr) option->excludes(server);
  }
}

void SayIfAmiss(Severity severity, const std::string& text) {
  if (severity != Severity::kInfo) Say(text);
}

}  // namespace sigmill::cli
