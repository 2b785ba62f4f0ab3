// disable, enable and retire, which need no passphrase.
#include "cli/commands/all.h"
#include "cli/commands/key/key_command.h"

namespace sigmill::cli {
namespace {

class KeyStateCommand final : public KeyCommand {
 public:
  using Kind = keys::Change::Kind;

  KeyStateCommand(CLI::App& parent, Kind kind, const char* summary, const char* example)
      : KeyCommand(parent, keys::Change{kind}.verb(), summary, {example},
                   KeyLocations::kDirectoryOrServer),
        change_{kind} {
    const bool one = kind == Kind::kRetire;
    AddKeyVersion(app_, change_.version, one ? "The version" : "One version [the key as a whole]")
        ->check(CLI::Range(1U, UINT32_MAX))
        ->required(one);
  }

  absl::StatusOr<Exit> Run() override { return Change(change_, keys::Passphrase()); }

 private:
  keys::Change change_;
};

}  // namespace

std::unique_ptr<Command> NewKeyRetire(CLI::App& parent) {
  return std::make_unique<KeyStateCommand>(
      parent, keys::Change::Kind::kRetire, "End a version's signing for good; it still verifies",
      "sigmill key retire release --keys keyring --key-version 1");
}

std::unique_ptr<Command> NewKeyDisable(CLI::App& parent) {
  return std::make_unique<KeyStateCommand>(
      parent, keys::Change::Kind::kDisable, "Stop all use of a key or a version",
      "sigmill key disable release --keys keyring --key-version 1");
}

std::unique_ptr<Command> NewKeyEnable(CLI::App& parent) {
  return std::make_unique<KeyStateCommand>(
      parent, keys::Change::Kind::kEnable, "Undo a disable",
      "sigmill key enable release --keys keyring --key-version 1");
}

}  // namespace sigmill::cli
