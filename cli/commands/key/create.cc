#include "cli/commands/all.h"
#include "cli/commands/key/key_command.h"

namespace sigmill::cli {
namespace {

class KeyCreateCommand final : public KeyCommand {
 public:
  explicit KeyCreateCommand(CLI::App& parent)
      : KeyCommand(parent, "create", "Make a new key",
                   {"sigmill key create release --keys keyring --alg ML-DSA-87"},
                   KeyLocations::kDirectoryOrServer) {
    AddAlgorithm(app_, change_.algorithm, "The parameter set [ML-DSA-65]");
    AddRequestId(app_, change_.request_id);
  }

  absl::StatusOr<Exit> Run() override { return Change(change_); }

 private:
  keys::Change change_ = {keys::Change::Kind::kCreate};
};

}  // namespace

std::unique_ptr<Command> NewKeyCreate(CLI::App& parent) {
  return std::make_unique<KeyCreateCommand>(parent);
}

}  // namespace sigmill::cli
