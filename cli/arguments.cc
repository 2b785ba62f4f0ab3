#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <csignal>
#include <map>

#include "cli/commands.h"
#include "cli/log.h"

namespace sigmill::cli {
namespace {

using Command = absl::StatusOr<Exit> (*)(const Arguments&);

void AddEngineOptions(CLI::App& app, EngineOptions& engine) {
  std::vector<std::string> backends = {"auto", "cuda"};
  backends.insert(backends.end(), kCpuBackendNames.begin(), kCpuBackendNames.end());
  const std::string group = "Engine";
  app.add_option("--backend", engine.backend, "Only auto routes and fails over")
      ->check(CLI::IsMember(backends))
      ->capture_default_str()
      ->group(group);
  app.add_option("--threads", engine.threads, "CPU workers [one for each core]")
      ->check(CLI::Range(1, 4096))
      ->group(group);
  app.add_option("--gpus", engine.gpus, "The GPUs to use, such as 0,2 [all]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->group(group);
  app.add_option("--gpu-min-batch", engine.gpu_min_batch,
                 "Under auto, fewer items than this go to the CPU [measured at start-up]")
      ->check(CLI::Range(1, 1 << 30))
      ->group(group);
  app.add_flag_function(
         "--verify-after-sign,!--no-verify-after-sign",
         [&](int64_t votes) { engine.verify_after_sign = votes > 0; },
         "Verify every signature before its release [deterministic ones from a GPU]")
      ->group(group);
}

CLI::Option* AddKeyDirectory(CLI::App& app, Arguments& arguments) {
  return app.add_option("--keys", arguments.key_directory, "The key directory")->type_name("DIR");
}

CLI::Option* AddKeyVersion(CLI::App& app, Arguments& arguments) {
  return app.add_option("--key-version", arguments.key_version, "The key's version");
}

// KEY and INPUT, as sign and verify share them. Returns the group that says where the key is.
CLI::App* AddKeyAndInput(CLI::App& app, Arguments& arguments) {
  CLI::App* const key = app.add_option_group("Key")->require_option(1);
  key->add_option("--key-file", arguments.key_file, "A PKCS#8 private key")->type_name("FILE");
  CLI::Option* const name =
      key->add_option("--key", arguments.key_name, "A key in --keys, or on --server")
          ->type_name("NAME");
  AddKeyVersion(app, arguments)->needs(name);
  CLI::Option* const directory = AddKeyDirectory(app, arguments)->needs(name);
  CLI::Option* const server = app.add_option("--server", arguments.server, "A Sigmill server")
                                  ->type_name("HOST:PORT")
                                  ->needs(name)
                                  ->excludes(directory);

  CLI::Option* const files =
      app.add_option("files", arguments.files, "Files or directories, each signed in FILE.sig");
  CLI::Option* const lines = app.add_option("--lines", arguments.lines, "Each line is a message")
                                 ->type_name("FILE")
                                 ->excludes(files);
  app.add_option("--jsonl", arguments.jsonl,
                 "Each line is an object with text, message or mu, and optionally id and context")
      ->type_name("FILE")
      ->excludes(files, lines);
  app.add_option("--context", arguments.context, "The context string, up to 255 bytes");

  AddEngineOptions(app, arguments.engine);
  for (CLI::Option* option :
       app.get_options([](CLI::Option* o) { return o->get_group() == "Engine"; })) {
    option->excludes(server);  // the server has its own
  }
  return key;
}

std::map<CLI::App*, Command> AddCommands(CLI::App& app, Arguments& arguments) {
  std::map<CLI::App*, Command> commands;
  const auto add = [&](CLI::App& parent, const char* name, const char* help, Command command) {
    return commands.emplace(parent.add_subcommand(name, help), command).first->first;
  };

  CLI::App& key = *app.add_subcommand("key", "Manage a key directory")->require_subcommand(1);
  CLI::App* const create = add(key, "create", "Make a new key", CreateKey);
  CLI::App* const import = add(key, "import", "Add a PKCS#8 private key", ImportKey);
  CLI::App* const show = add(key, "public", "Print a public key", PrintPublicKey);
  for (CLI::App* command : {create, import, show}) {
    command->add_option("name", arguments.key_name, "The key's name")->required();
    AddKeyDirectory(*command, arguments)->required();
  }
  create->add_option("--alg", arguments.algorithm, "The parameter set")
      ->transform(CLI::IsMember({"ML-DSA-44", "ML-DSA-65", "ML-DSA-87"}, CLI::ignore_case))
      ->capture_default_str();
  import->add_option("file", arguments.key_file, "In PEM or DER; - is standard input")->required();
  AddKeyVersion(*show, arguments);
  show->add_option("--format", arguments.format, "The encoding")
      ->check(CLI::IsMember({"pem", "der", "raw", "jwk"}))
      ->capture_default_str();

  CLI::App& serve = *add(app, "serve", "Run the gRPC service", Serve);
  AddKeyDirectory(serve, arguments)->required();
  serve.add_option("--listen", arguments.ports.listen, "For gRPC")->capture_default_str();
  serve.add_option("--http", arguments.ports.http, "For /metrics")->capture_default_str();
  AddEngineOptions(serve, arguments.engine);

  CLI::App& sign = *add(app, "sign", "Sign files, lines or JSON Lines", Sign);
  AddKeyAndInput(sign, arguments);
  sign.add_option("--out", arguments.out, "Where the records go, or one file's signature")
      ->type_name("PATH");
  sign.add_flag("--deterministic", arguments.deterministic, "Sign without fresh randomness");

  CLI::App& verify = *add(app, "verify", "Check signatures", Verify);
  AddKeyAndInput(verify, arguments)
      ->add_option("--public-key", arguments.public_key_file, "A public key: PEM, DER or raw")
      ->type_name("FILE");
  verify.add_option("--signatures", arguments.signatures, "What sign wrote")->type_name("FILE");

  AddEngineOptions(*add(app, "selftest", "Test back ends against known answers", RunSelfTests),
                   arguments.engine);
  add(app, "info", "Show the version, and which back ends can run here", PrintInfo);
  return commands;
}

}  // namespace

int Main(int argc, const char* const* argv) {
  std::signal(SIGPIPE, SIG_IGN);  // a closed pipe is reported like any other failed write
  Arguments arguments;
  CLI::App app("Batch signing with ML-DSA (FIPS 204)", "sigmill");
  app.require_subcommand(1);
  app.set_version_flag("--version", "sigmill " SIGMILL_VERSION);
  const std::map<CLI::App*, Command> commands = AddCommands(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    const std::vector<std::string> unknown = app.remaining(true);
    if (dynamic_cast<const CLI::RequiredError*>(&error) != nullptr && !unknown.empty()) {
      Say("'" + unknown[0] + "' is not a command or a flag here");
    }
    return static_cast<int>(app.exit(error) == 0 ? Exit::kOk : Exit::kUsage);
  }

  const auto chosen = std::ranges::find_if(commands, [](auto& c) { return c.first->parsed(); });
  const absl::StatusOr<Exit> exit = chosen->second(arguments);
  if (exit.ok()) return static_cast<int>(*exit);
  Say(std::string(exit.status().message()));
  const bool unreachable = !arguments.server.empty() && absl::IsUnavailable(exit.status());
  return static_cast<int>(unreachable ? Exit::kUnreachable : Exit::kUsage);
}

}  // namespace sigmill::cli
