#include "cli/commands/all.h"
#include "cli/commands/key/key_command.h"
#include "keys/directory/layout.h"

namespace sigmill::cli {
namespace {

class KeyEnableCommand final : public KeyCommand {
 public:
  explicit KeyEnableCommand(CLI::App& parent)
      : KeyCommand(parent, "enable", "Undo a disable",
                   {"sigmill key enable release --keys keyring --key-version 1"},
                   KeyLocations::kDirectoryOrServer) {
    AddVersionOrWholeKey(app_, version_);
  }

  absl::StatusOr<Exit> Run() override {
    return Change({.kind = keys::Change::Kind::kEnable, .version = version_}, keys::Passphrase());
  }

 private:
  uint32_t version_ = keys::kAllVersions;
};

}  // namespace

std::unique_ptr<Command> NewKeyEnable(CLI::App& parent) {
  return std::make_unique<KeyEnableCommand>(parent);
}

}  // namespace sigmill::cli
