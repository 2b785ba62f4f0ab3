#include "base/status.h"
#include "cli/commands/all.h"
#include "cli/commands/key/key_command.h"
#include "cli/files/output_file.h"
#include "cli/terminal/log.h"
#include "keys/files.h"

namespace sigmill::cli {
namespace {

class KeyExportCommand final : public KeyCommand {
 public:
  explicit KeyExportCommand(CLI::App& parent)
      : KeyCommand(parent, "export", "Print a private key",
                   {"sigmill key export release --keys keyring --out release.key --encrypt-with "
                    "passphrase"}) {
    using enum keys::Form;
    AddKeyVersion(app_, version_);
    AddFormat(app_, format_);
    AddChoice<keys::Form>(app_, "--form", form_,
                          {{"seed", kSeed}, {"expanded", kExpanded}, {"both", kBoth}},
                          "What it holds [the seed, if the key has one]");
    AddText(app_, "--out", out_, "FILE", "A new file, for its owner alone");
    AddText(app_, "--encrypt-with", encrypt_with_, "FILE", "A passphrase [do not encrypt]");
  }

  absl::StatusOr<Exit> Run() override {
    SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion found, FindVersion(version_, true));
    const Pair& pair = found.pair;
    keys::Passphrase passphrase;
    if (encrypt_with_) {
      SIGMILL_ASSIGN_OR_RETURN(passphrase, keys::ReadFirstLine(*encrypt_with_));
    }
    SIGMILL_ASSIGN_OR_RETURN(
        const SecretBytes encoded,
        keys::EncodePrivateKey(*pair, form_.value_or(keys::BestForm(*pair)), format_, passphrase));
    if (pair->seed.empty()) {
      Say("the key came without its seed, so this is the expanded form, which some libraries "
          "refuse");
    }
    SIGMILL_RETURN_IF_ERROR(out_ == "-" ? Print(AsText(encoded))
                                        : keys::WriteNewFile(out_, encoded));
    return Exit::kOk;
  }

 private:
  uint32_t version_ = 0;
  keys::Format format_ = keys::Format::kPem;
  std::optional<keys::Form> form_;
  std::string out_ = "-";
  std::optional<std::string> encrypt_with_;
};

}  // namespace

std::unique_ptr<Command> NewKeyExport(CLI::App& parent) {
  return std::make_unique<KeyExportCommand>(parent);
}

}  // namespace sigmill::cli
