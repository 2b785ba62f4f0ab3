#include "base/status.h"
#include "cli/commands/all.h"
#include "cli/commands/key/key_command.h"

namespace sigmill::cli {
namespace {

class KeyRotateCommand final : public KeyCommand {
 public:
  explicit KeyRotateCommand(CLI::App& parent)
      : KeyCommand(parent, "rotate", "Add a version to a key",
                   {"sigmill key rotate release --keys keyring --stage",
                    "sigmill key rotate release --keys keyring --activate",
                    "sigmill key rotate release --server 127.0.0.1:50051 --if-older-than 90d"},
                   KeyLocations::kDirectoryOrServer) {
    CLI::Option* const stage =
        app_.add_flag("--stage", stage_, "Publish it, but do not sign with it yet");
    CLI::Option* const from =
        AddText(app_, "--from", imported_.file, "FILE", "Import it [make a new one]")
            ->needs("--keys");
    imported_.AddPassphraseFlag(app_)->needs(from);
    CLI::Option* const algorithm =
        AddAlgorithm(app_, change_.algorithm, "The parameter set [the current version's]");
    CLI::Option* const activate =
        app_.add_flag("--activate", activate_, "Make the staged version the current one")
            ->excludes(stage, from, algorithm);
    CLI::Option* const schedule =
        AddAge(app_, "--if-older-than", change_.if_older_than,
               "Only if it is due; one run then stages, and a later one activates");
    AddAge(app_, "--activate-after", change_.activate_after,
           "For how long it stays staged [1h, or with --stage until --activate]")
        ->needs(schedule)
        ->excludes(activate);
    AddRequestId(app_, change_.request_id);
  }

  absl::StatusOr<Exit> Run() override {
    using enum keys::Change::Kind;
    change_.kind = activate_ ? kActivate : stage_ ? kStage : kRotate;
    if (imported_.file.empty()) return Change(change_);
    SIGMILL_ASSIGN_OR_RETURN(const keys::Passphrase passphrase, ReadPassphrase());
    SIGMILL_ASSIGN_OR_RETURN(change_.imported, imported_.Read(passphrase, change_.algorithm));
    return Change(change_, passphrase);
  }

 private:
  keys::Change change_;
  ImportedKey imported_;
  bool stage_ = false;
  bool activate_ = false;
};

}  // namespace

std::unique_ptr<Command> NewKeyRotate(CLI::App& parent) {
  return std::make_unique<KeyRotateCommand>(parent);
}

}  // namespace sigmill::cli
