#include "keys/directory/rekey.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cli/commands/all.h"
#include "cli/flags/values.h"
#include "cli/terminal/log.h"

namespace sigmill::cli {
namespace {

class KeyRekeyCommand final : public Command {
 public:
  explicit KeyRekeyCommand(CLI::App& parent)
      : Command(
            parent, "rekey", "Encrypt all keys, or change their passphrase",
            {"sigmill key rekey --keys keyring --passphrase-file old --new-passphrase-file new"}) {
    AddKeyDirectory(app_, directory_)->required();
    AddPassphrase(app_, old_);
    CLI::App& fresh = *app_.add_option_group("New passphrase")->require_option(1);
    AddText(fresh, "--new-passphrase-file", new_.file, "FILE", "Its first line");
    AddText(fresh, "--new-passphrase-command", new_.command, "COMMAND", "One that prints it");
  }

  absl::StatusOr<Exit> Run() override {
    // It may have been made up on the spot, and then every key would be lost.
    if (std::error_code ignored;
        std::filesystem::is_fifo(new_.file == "-" ? "/dev/stdin" : new_.file, ignored)) {
      return absl::InvalidArgumentError(
          "nothing shows that a passphrase from a pipe is kept anywhere; give a file, or "
          "--new-passphrase-command");
    }
    SIGMILL_ASSIGN_OR_RETURN(const keys::Passphrase old, old_.Read());
    SIGMILL_ASSIGN_OR_RETURN(const keys::Passphrase fresh, new_.Read());
    SIGMILL_ASSIGN_OR_RETURN(const size_t files, keys::Rekey(directory_, old, fresh));
    Say(absl::StrCat("key files under the new passphrase: ", files,
                     "; a server that runs needs it before it can load any change"));
    return Exit::kOk;
  }

 private:
  std::string directory_;
  keys::PassphraseSource old_;
  keys::PassphraseSource new_;
};

}  // namespace

std::unique_ptr<Command> NewKeyRekey(CLI::App& parent) {
  return std::make_unique<KeyRekeyCommand>(parent);
}

}  // namespace sigmill::cli
