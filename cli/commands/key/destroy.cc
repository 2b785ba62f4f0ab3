#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/commands/all.h"
#include "cli/commands/key/key_command.h"
#include "keys/directory/editor.h"

namespace sigmill::cli {
namespace {

class KeyDestroyCommand final : public KeyCommand {
 public:
  explicit KeyDestroyCommand(CLI::App& parent)
      : KeyCommand(parent, "destroy", "Remove a retired or disabled version's private key for good",
                   {"sigmill key destroy release --keys keyring --key-version 1"}) {
    CLI::App& which = *app_.add_option_group("Versions")->require_option(1);
    AddKeyVersion(which, version_, "One version")->check(CLI::Range(1U, UINT32_MAX));
    which.add_flag("--all")->description("Every version");
  }

  absl::StatusOr<Exit> Run() override {
    SIGMILL_ASSIGN_OR_RETURN(const keys::Passphrase passphrase, ReadPassphrase());
    SIGMILL_ASSIGN_OR_RETURN(auto editor,
                             keys::KeyEditor::Open(directory_, name_, passphrase, false));
    SIGMILL_RETURN_IF_ERROR(At(directory_, editor.AsItStands(editor.Destroy(version_))));
    SIGMILL_ASSIGN_OR_RETURN(const keys::KeySummary key, editor.Summary());
    return Report(absl::StrCat("destroyed ",
                               version_ == keys::kAllVersions ? "every version"
                                                              : absl::StrCat("version ", version_),
                               " of key ", Quoted(name_)),
                  key);
  }

 private:
  uint32_t version_ = keys::kAllVersions;
};

}  // namespace

std::unique_ptr<Command> NewKeyDestroy(CLI::App& parent) {
  return std::make_unique<KeyDestroyCommand>(parent);
}

}  // namespace sigmill::cli
