#include "cli/commands/all.h"
#include "cli/commands/key/key_command.h"
#include "keys/directory/layout.h"

namespace sigmill::cli {
namespace {

class KeyDisableCommand final : public KeyCommand {
 public:
  explicit KeyDisableCommand(CLI::App& parent)
      : KeyCommand(parent, "disable", "Stop all use of a key or a version",
                   {"sigmill key disable release --keys keyring --key-version 1"},
                   KeyLocations::kDirectoryOrServer) {
    AddVersionOrWholeKey(app_, version_);
  }

  absl::StatusOr<Exit> Run() override {
    return Change({.kind = keys::Change::Kind::kDisable, .version = version_}, keys::Passphrase());
  }

 private:
  uint32_t version_ = keys::kAllVersions;
};

}  // namespace

std::unique_ptr<Command> NewKeyDisable(CLI::App& parent) {
  return std::make_unique<KeyDisableCommand>(parent);
}

}  // namespace sigmill::cli
