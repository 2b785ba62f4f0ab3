#include "cli/command_line.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "base/environment.h"
#include "base/swap.h"
#include "base/text.h"
#include "cli/commands/all.h"
#include "cli/terminal/log.h"
#include "cli/terminal/suggest.h"

namespace sigmill::cli {
namespace {

// CLI11's own help lists what each flag needs and excludes, which buries the descriptions.
class PlainHelp final : public CLI::Formatter {
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_size() == 0 ? "" : " " + option->get_type_name();
  }
};

// Every command may hold a key. This also keeps the user's other processes from attaching to it.
void ForbidCoreDumps() {
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
  prctl(PR_SET_DUMPABLE, 0);
}

// CLI11 would take the word after an empty `--flag=` for the flag's value, and it cannot tell
// --prehash's value from an operand.
std::vector<std::string> Words(int argc, const char* const* argv) {
  const auto can_be_hash = [](const std::string& word) {
    std::error_code ignored;
    return !word.starts_with('-') && !std::filesystem::exists(word, ignored);
  };
  std::vector<std::string> words(argv + 1, argv + argc);
  for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    std::string& word = words[i];
    if (word == "--prehash" && (i + 1 == words.size() || !can_be_hash(words[i + 1]))) {
      word += "=SHA2-512";
    }
    if (word.starts_with("--") && word.find('=') == word.size() - 1) {
      word.pop_back();
      words.emplace(words.begin() + static_cast<ptrdiff_t>(++i));
    }
  }
  return words;
}

// A command that names a key, and does not say where that is, gets the flag from the environment.
// A server does not: its configuration says so.
void AddPlaceOfKeys(const CLI::App& app, std::vector<std::string>& words) {
  const CLI::App* command = &app;
  auto next = words.begin();
  for (; next != words.end(); ++next) {
    const auto children =
        command->get_subcommands([&](const CLI::App* child) { return child->get_name() == *next; });
    if (children.empty()) break;
    command = children[0];
  }
  const auto takes = [&](const char* flag) {
    return command->get_option_no_throw(flag) != nullptr;
  };
  const auto has = [&](const std::string& flag) {
    return std::any_of(next, std::find(next, words.end(), "--"), [&](const std::string& word) {
      return word == flag || word.starts_with(flag + "=");
    });
  };
  if (takes("--config") || (takes("--key") && !has("--key")) || has("--server") || has("--keys")) {
    return;
  }
  const std::string server = takes("--server") ? Variable("SIGMILL_SERVER") : "";
  const std::string keys = takes("--keys") ? Variable("SIGMILL_KEYS") : "";
  if (!server.empty() && !keys.empty()) {
    throw CLI::ValidationError(
        "SIGMILL_SERVER and SIGMILL_KEYS are both set; give --server or --keys");
  }
  if (!server.empty()) words.insert(next, "--server=" + server);
  if (!keys.empty()) words.insert(next, "--keys=" + keys);
}

std::vector<std::string> NamesIn(const CLI::App& app, bool flags) {
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) {
      if (flags) names.push_back("--" + name);
    }
  }
  for (const CLI::App* child : app.get_subcommands({})) {
    const bool group = child->get_name().empty();
    if (group) std::ranges::copy(NamesIn(*child, flags), std::back_inserter(names));
    if (!group && !flags && !child->get_group().empty()) names.push_back(child->get_name());
  }
  return names;
}

// A word that is not known is the likely cause of whatever CLI11 went on to miss.
void Explain(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App* command = &app;
  std::string path = "sigmill";
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands()[0];
    path += " " + command->get_name();
  }
  std::string text = error.what();
  if (const std::vector<std::string> unknown = app.remaining(true); !unknown.empty()) {
    const std::string word = unknown[0].substr(0, unknown[0].find('='));
    const bool flag = word.starts_with('-');
    const std::vector<std::string> names = NamesIn(*command, flag);
    text = Quoted(word) +
           (flag            ? " is not a flag of "
            : names.empty() ? " is one word too many for "
                            : " is not a command of ") +
           path;
    if (const auto near = Suggest(word, names)) text += "; did you mean '" + *near + "'?";
  }
  Say(text + "\nSee '" + path + " --help'.");
}

std::vector<std::unique_ptr<Command>> AddCommands(CLI::App& app) {
  app.require_subcommand(1)->footer(Examples({"sigmill key create release --keys keyring",
                                              "sigmill sign --key release --keys keyring dist/",
                                              "sigmill serve --keys keyring"}) +
                                    "\n\nEach command has its own --help.");
  CLI::App& key = *app.add_subcommand("key", "Manage keys, in a directory or on a server")
                       ->require_subcommand(1);
  key.footer(
      Examples({"sigmill key create release --keys keyring", "sigmill key list --keys keyring"}));
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto add : {NewKeyCreate, NewKeyImport, NewKeyRotate, NewKeyRetire, NewKeyDisable,
                         NewKeyEnable, NewKeyDestroy, NewKeyList, NewKeyPublic, NewKeyExport,
                         NewKeyRekey, NewKeyBackup, NewKeyRestore}) {
    commands.push_back(add(key));
  }
  for (const auto add :
       {NewSign, NewVerify, NewServe, NewToken, NewBench, NewSelfTest, NewInfo, NewAgent}) {
    commands.push_back(add(app));
  }
  CLI::App& audit =
      *app.add_subcommand("audit", "Check and search the audit log")->require_subcommand(1);
  audit.footer(Examples({"sigmill audit verify audit.jsonl --public-key audit.pem"}));
  commands.push_back(NewAuditVerify(audit));
  commands.push_back(NewAuditFind(audit));
  return commands;
}

Exit ExitFor(const Command& command, const absl::Status& error) {
  const CLI::Option* const server = command.app().get_option_no_throw("--server");
  const bool gave_up = absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error);
  return gave_up && server != nullptr && server->count() > 0 ? Exit::kUnreachable : Exit::kUsage;
}

}  // namespace

int Main(int argc, const char* const* argv) {
  // A closed pipe, or a limit on a file's size, is reported like any other failed write.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  ForbidCoreDumps();
  KeepOutOfSwap();

  CLI::App app("Batch signing with ML-DSA (FIPS 204)", "sigmill");
  app.set_version_flag("--version", "sigmill " SIGMILL_VERSION);
  app.formatter(std::make_shared<PlainHelp>());
  const std::vector<std::unique_ptr<Command>> commands = AddCommands(app);
  try {
    std::vector<std::string> words = Words(argc, argv);
    AddPlaceOfKeys(app, words);
    std::ranges::reverse(words);  // as CLI11 wants them
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);  // help, or the version
    Explain(app, error);
    return static_cast<int>(Exit::kUsage);
  }
  Command& command = **std::ranges::find_if(commands, [](auto& c) { return c->app().parsed(); });
  absl::StatusOr<Exit> exit;
  try {
    exit = command.Run();
  } catch (const std::bad_alloc&) {
    exit = absl::InvalidArgumentError("there is not enough memory for this input");
  }
  if (!exit.ok()) Say(std::string(exit.status().message()));
  return static_cast<int>(exit.ok() ? *exit : ExitFor(command, exit.status()));
}

}  // namespace sigmill::cli
