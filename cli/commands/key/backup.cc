// backup and restore.
#include "keys/backup/backup.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cli/commands/all.h"
#include "cli/files/output_file.h"
#include "cli/flags/values.h"
#include "cli/terminal/log.h"
#include "keys/files.h"

namespace sigmill::cli {
namespace {

class KeyBackupCommand final : public Command {
 public:
  explicit KeyBackupCommand(CLI::App& parent)
      : Command(
            parent, "backup", "Save all keys, with their states, in one encrypted file",
            {"sigmill key backup --keys keyring --out keys.backup --passphrase-file passphrase"}) {
    AddKeyDirectory(app_, directory_)->required();
    AddText(app_, "--out", out_, "FILE", "A new file, for its owner alone")->required();
    AddPassphrase(app_, passphrase_);
    AddText(app_, "--encrypt-with", own_.file, "FILE", "The backup's passphrase [the directory's]");
  }

  absl::StatusOr<Exit> Run() override {
    SIGMILL_ASSIGN_OR_RETURN(const keys::Passphrase passphrase, passphrase_.Read());
    SIGMILL_ASSIGN_OR_RETURN(const keys::Passphrase own,
                             own_.file.empty() ? passphrase : own_.Read());
    SIGMILL_ASSIGN_OR_RETURN(const keys::SavedKeys keys, keys::SaveKeys(directory_, passphrase));
    if (own.empty()) {
      return absl::InvalidArgumentError(
          "a backup is always encrypted, and these keys have no passphrase; give --encrypt-with "
          "FILE");
    }
    SIGMILL_ASSIGN_OR_RETURN(const SecretBytes contents, keys::BackupContents(keys));
    SIGMILL_ASSIGN_OR_RETURN(const SecretBytes file, keys::EncryptBackup(contents, own));
    SIGMILL_RETURN_IF_ERROR(At("the backup does not open", keys::OpenBackup(file, own).status()));
    SIGMILL_RETURN_IF_ERROR(out_ == "-" ? Print(AsText(file)) : keys::WriteNewFile(out_, file));
    size_t versions = 0;
    bool whole = true;
    for (const auto& [name, key] : keys) {
      versions += key.size() - 1;
      for (const auto& [number, saved] : key) {
        if (number == keys::kAllVersions || saved.pair != nullptr || saved.marks.destroyed)
          continue;
        Warn(keys::VersionName(name, number) +
             " is missing, so only its number is saved; restore its file, or `key destroy` it");
        whole = false;
      }
    }
    Say(absl::StrCat("keys saved: ", keys.size(), ", with versions: ", versions));
    return whole ? Exit::kOk : Exit::kItemFailed;
  }

 private:
  std::string directory_;
  std::string out_;
  keys::PassphraseSource passphrase_;
  keys::PassphraseSource own_;
};

class KeyRestoreCommand final : public Command {
 public:
  explicit KeyRestoreCommand(CLI::App& parent)
      : Command(parent, "restore", "Merge a backup into a new or an existing directory",
                {"sigmill key restore keys.backup --keys keyring --passphrase-file passphrase"}) {
    AddText(app_, "file", file_, "FILE", "What `key backup` has written")->required();
    AddKeyDirectory(app_, directory_)->required();
    AddPassphrase(app_, passphrase_);
    AddText(app_, "--source-passphrase-file", own_.file, "FILE",
            "The backup's passphrase [the directory's]");
  }

  absl::StatusOr<Exit> Run() override {
    SIGMILL_ASSIGN_OR_RETURN(const keys::Passphrase passphrase, passphrase_.Read());
    SIGMILL_ASSIGN_OR_RETURN(const keys::Passphrase own,
                             own_.file.empty() ? passphrase : own_.Read());
    SIGMILL_ASSIGN_OR_RETURN(const SecretBytes file,
                             keys::ReadSmallFile(file_, keys::kMaxBackupBytes));
    const absl::StatusOr<keys::SavedKeys> keys = keys::OpenBackup(file, own);
    SIGMILL_RETURN_IF_ERROR(At(file_, keys.status()));
    bool changed = false;
    const auto tell = [&](const std::string& change) {
      changed = true;
      Say(change);
    };
    SIGMILL_RETURN_IF_ERROR(
        keys::RestoreKeys(*keys, directory_, {passphrase, !own_.file.empty(), tell}));
    if (!changed) Say(directory_ + " has all that the backup has");
    return Exit::kOk;
  }

 private:
  std::string file_;
  std::string directory_;
  keys::PassphraseSource passphrase_;
  keys::PassphraseSource own_;
};

}  // namespace

std::unique_ptr<Command> NewKeyBackup(CLI::App& parent) {
  return std::make_unique<KeyBackupCommand>(parent);
}

std::unique_ptr<Command> NewKeyRestore(CLI::App& parent) {
  return std::make_unique<KeyRestoreCommand>(parent);
}

}  // namespace sigmill::cli
