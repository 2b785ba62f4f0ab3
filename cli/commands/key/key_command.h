// What the commands of `sigmill key` share: a key's name, and its directory or server.
#pragma once

#include "cli/command.h"
#include "cli/flags/server.h"
#include "cli/flags/values.h"
#include "client/client.h"
#include "keys/directory/change.h"

namespace sigmill::cli {

class KeyCommand : public Command {
 protected:
  using Pair = std::shared_ptr<const KeyPair>;
  enum class KeyLocations : uint8_t { kDirectory, kDirectoryOrServer };

  KeyCommand(CLI::App& parent, const char* name, const char* summary,
             std::initializer_list<const char*> examples,
             KeyLocations reach = KeyLocations::kDirectory);

  // Null if the command is for a directory.
  [[nodiscard]] absl::StatusOr<std::unique_ptr<client::Remote>> Connect() const;

  [[nodiscard]] absl::StatusOr<keys::Passphrase> ReadPassphrase() const;
  [[nodiscard]] absl::StatusOr<keys::KeyDirectory> Load(
      keys::KeyDirectory::Tolerate tolerate) const;

  // A version in any state. Without `secret` it needs no passphrase if its public file is there.
  [[nodiscard]] absl::StatusOr<keys::KeyVersion> FindVersion(uint32_t version, bool secret) const;
  [[nodiscard]] absl::Status CheckPublicKeyKnown(const keys::KeyVersion& version) const;

  // Makes the change to the named key, and reports. The passphrase is read unless it is given.
  [[nodiscard]] absl::StatusOr<Exit> Change(keys::Change change,
                                            std::optional<keys::Passphrase> passphrase = {}) const;

  // Says what a server will now do with the key, which is not always what was just asked.
  static Exit Report(const std::string& change, const keys::KeySummary& key);

  std::string name_;
  std::string directory_;
  std::optional<ServerFlags> server_;

 private:
  [[nodiscard]] std::string Describe(const keys::Change& change,
                                     const keys::Changed& changed) const;

  keys::PassphraseSource passphrase_;
};

// For create and rotate.
CLI::Option* AddRequestId(CLI::App& app, std::string& id);

// A private key that is taken from a file.
struct ImportedKey {
  CLI::Option* AddPassphraseFlag(CLI::App& app);

  // `passphrase` is the directory's, which serves unless the file has its own.
  [[nodiscard]] absl::StatusOr<std::shared_ptr<const KeyPair>> Read(
      keys::Passphrase passphrase, std::optional<Algorithm> algorithm) const;

  std::string file;
  std::optional<std::string> passphrase_file;
};

}  // namespace sigmill::cli
