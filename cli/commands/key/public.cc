#include "base/status.h"
#include "cli/commands/all.h"
#include "cli/commands/key/key_command.h"
#include "cli/files/output_file.h"
#include "keys/formats/firmware_key.h"
#include "keys/formats/public_key.h"

namespace sigmill::cli {
namespace {

enum class PublicFormat : uint8_t { kPem, kDer, kRaw, kJwk, kJwkSet, kC };

std::string Encode(const keys::PublicKeys& keys, PublicFormat format) {
  if (format == PublicFormat::kDer) return keys::PublicKeyDer(*keys[0]);
  if (format == PublicFormat::kRaw) return std::string(AsText(keys[0]->bytes));
  if (format == PublicFormat::kJwk) return keys::PublicKeyJwk(*keys[0]) + "\n";
  if (format == PublicFormat::kJwkSet) return keys::JwkSet(keys) + "\n";
  std::string bundle;
  for (const auto& key : keys) bundle += keys::PublicKeyPem(*key);
  return bundle;
}

class KeyPublicCommand final : public KeyCommand {
 public:
  explicit KeyPublicCommand(CLI::App& parent)
      : KeyCommand(parent, "public", "Print a public key",
                   {"sigmill key public release --keys keyring > release.pem",
                    "sigmill key public release --keys keyring --all > bundle.pem",
                    "sigmill key public release --server 127.0.0.1:50051 --format jwk"},
                   KeyLocations::kDirectoryOrServer) {
    app_.add_flag("--all", all_, "Each version that is not disabled, in PEM or as a JWK Set")
        ->excludes(AddKeyVersion(app_, version_));
    using enum PublicFormat;
    AddChoice<PublicFormat>(
        app_, "--format", format_,
        {{"pem", kPem}, {"der", kDer}, {"raw", kRaw}, {"jwk", kJwk}, {"jwks", kJwkSet}, {"c", kC}},
        "The encoding [pem]; jwks implies --all");
    app_.add_flag("--prepared", prepared_,
                  "With --format c, expanded so that a device verifies sooner");
  }

  absl::StatusOr<Exit> Run() override {
    if (prepared_ && format_ != PublicFormat::kC) {
      return absl::InvalidArgumentError("--prepared needs --format c");
    }
    if (all_ && format_ == PublicFormat::kJwk) format_ = PublicFormat::kJwkSet;
    if (format_ == PublicFormat::kJwkSet) {
      all_ = version_ == 0;
    } else if (all_ && format_ != PublicFormat::kPem) {
      return absl::InvalidArgumentError(
          "--all needs --format pem or jwks; der, raw and c hold one key");
    }
    SIGMILL_ASSIGN_OR_RETURN(const auto server, Connect());
    SIGMILL_ASSIGN_OR_RETURN(const auto keys, server ? FromServer(*server) : FromDirectory());
    SIGMILL_RETURN_IF_ERROR(Print(format_ == PublicFormat::kC
                                      ? keys::PublicKeyC(*keys[0], name_, prepared_)
                                      : Encode(keys, format_)));
    return Exit::kOk;
  }

 private:
  [[nodiscard]] absl::StatusOr<keys::PublicKeys> FromDirectory() const {
    if (!all_) {
      SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion found, FindVersion(version_, false));
      return keys::PublicKeys{found.public_key};
    }
    SIGMILL_ASSIGN_OR_RETURN(const auto directory, Load(keys::KeyDirectory::Tolerate::kLocked));
    const absl::StatusOr<const keys::Key*> key = directory.Find(name_);
    SIGMILL_RETURN_IF_ERROR(At(directory_, key.status()));
    if ((*key)->enabled().empty()) return directory.Find(name_, 0, keys::Use::kVerify).status();
    for (const uint32_t number : (*key)->enabled()) {
      SIGMILL_RETURN_IF_ERROR(CheckPublicKeyKnown((*key)->versions.at(number)));
    }
    return (*key)->public_keys();
  }

  [[nodiscard]] absl::StatusOr<keys::PublicKeys> FromServer(client::Signer& server) const {
    client::KeyVersions versions = {{version_}, 0, {}};
    if (all_) {
      SIGMILL_ASSIGN_OR_RETURN(versions, server.ListVersions({name_}, client::Use::kPublicKey));
    }
    keys::PublicKeys keys;
    for (const uint32_t version : versions.enabled) {
      SIGMILL_ASSIGN_OR_RETURN(const auto found, server.GetPublicKey({name_, version}));
      keys.push_back(found.key);
    }
    return keys;
  }

  uint32_t version_ = 0;
  bool all_ = false;
  bool prepared_ = false;
  PublicFormat format_ = PublicFormat::kPem;
};

}  // namespace

std::unique_ptr<Command> NewKeyPublic(CLI::App& parent) {
  return std::make_unique<KeyPublicCommand>(parent);
}

}  // namespace sigmill::cli
