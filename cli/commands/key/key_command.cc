#include "cli/commands/key/key_command.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/terminal/log.h"
#include "keys/formats/time.h"

namespace sigmill::cli {

KeyCommand::KeyCommand(CLI::App& parent, const char* name, const char* summary,
                       std::initializer_list<const char*> examples, KeyLocations reach)
    : Command(parent, name, summary, examples) {
  app_.add_option("name", name_, "The key's name")->type_name("NAME")->required();
  CLI::Option* const directory = AddKeyDirectory(app_, directory_);
  CLI::Option* const server =
      reach == KeyLocations::kDirectory ? nullptr : server_.emplace(app_).flag();
  server != nullptr ? directory->excludes(server) : directory->required();
  AddPassphrase(app_, passphrase_, server);
}

absl::StatusOr<std::unique_ptr<client::Remote>> KeyCommand::Connect() const {
  if (!directory_.empty()) return nullptr;
  if (!server_ || !server_->given()) {
    return absl::InvalidArgumentError("give --keys DIR or --server ADDRESS");
  }
  SIGMILL_ASSIGN_OR_RETURN(client::Options options, server_->Read());
  return client::Connect(std::move(options));
}

absl::StatusOr<keys::Passphrase> KeyCommand::ReadPassphrase() const { return passphrase_.Read(); }

absl::StatusOr<keys::KeyDirectory> KeyCommand::Load(keys::KeyDirectory::Tolerate tolerate) const {
  SIGMILL_ASSIGN_OR_RETURN(keys::Passphrase passphrase, ReadPassphrase());
  return keys::KeyDirectory::Load(directory_, {std::move(passphrase), name_, tolerate});
}

absl::StatusOr<keys::KeyVersion> KeyCommand::FindVersion(uint32_t version, bool secret) const {
  using enum keys::KeyDirectory::Tolerate;
  SIGMILL_ASSIGN_OR_RETURN(const auto directory, Load(secret ? kNone : kLocked));
  const auto key = directory.Find(name_, version, keys::Use::kInspect);
  SIGMILL_RETURN_IF_ERROR(At(directory_, key.status()));
  SIGMILL_RETURN_IF_ERROR(CheckPublicKeyKnown(**key));
  if (secret && (*key)->marks.destroyed) {
    return absl::FailedPreconditionError(
        "the private key of " + keys::VersionName(name_, (*key)->version) + " is destroyed");
  }
  if ((*key)->disabled) Say("this version is disabled");
  return **key;
}

absl::Status KeyCommand::CheckPublicKeyKnown(const keys::KeyVersion& version) const {
  if (version.public_key != nullptr) return absl::OkStatus();
  return absl::UnauthenticatedError(absl::StrCat(
      keys::VersionFiles(directory_, name_, version.version).Path(keys::kKeyFile).string(),
      ": it is encrypted; give its passphrase with --passphrase-file or SIGMILL_PASSPHRASE. After "
      "a `key rekey`, even to the same passphrase, its public key needs none"));
}

absl::StatusOr<Exit> KeyCommand::Change(keys::Change change,
                                        std::optional<keys::Passphrase> passphrase) const {
  change.name = name_;
  SIGMILL_ASSIGN_OR_RETURN(const auto server, Connect());
  if (server == nullptr && !passphrase) {
    SIGMILL_ASSIGN_OR_RETURN(passphrase, ReadPassphrase());
  }
  const keys::ChangeOptions options = {.passphrase = passphrase.value_or(keys::Passphrase()),
                                       .create_directory = true};
  const absl::StatusOr<keys::Changed> changed =
      server != nullptr ? server->ChangeKey(change) : keys::Apply(change, directory_, options);
  if (server == nullptr && absl::IsNotFound(changed.status()))
    return At(directory_, changed.status());
  SIGMILL_RETURN_IF_ERROR(changed.status());
  if (!changed->warning.empty()) Warn(changed->warning);
  return Report(Describe(change, *changed), changed->key);
}

std::string KeyCommand::Describe(const keys::Change& change, const keys::Changed& changed) const {
  using enum keys::Change::Kind;
  using Version = keys::KeySummary::Version;
  const auto found = std::ranges::find(changed.key.versions, changed.version, &Version::number);
  const Version version = found != changed.key.versions.end() ? *found : Version();
  const std::string algorithm(version.algorithm ? Name(*version.algorithm) : "ML-DSA");
  const std::string key = "key " + Quoted(name_);
  const std::string what = keys::VersionName(name_, changed.version);
  if (!changed.made) {
    return absl::StrCat(
        "nothing is due: ", what, " is ", version.state,
        version.created ? ", and was made at " + keys::TimeText(*version.created) : "");
  }
  if (change.kind == kCreate) {
    return absl::StrCat("added the ", algorithm, " ", key, " to ",
                        directory_.empty() ? "the server" : directory_,
                        version.encrypted ? ", encrypted" : ", not encrypted");
  }
  if (change.kind == kRotate || change.kind == kStage) {
    const bool staged =
        version.state == "staged" || (change.kind == kStage && !change.if_older_than);
    if (!staged && change.if_older_than) return "activated " + what;
    return absl::StrCat(staged ? "staged " : "added ", algorithm, " ", what);
  }
  return absl::StrCat(change.verb(), "d ", what);
}

Exit KeyCommand::Report(const std::string& change, const keys::KeySummary& key) {
  Say(key.signing.ok()
          ? absl::StrCat(change, "; version ", *key.signing, " signs")
          : absl::StrCat(change, "; it does not sign, since ", key.signing.status().message()));
  return Exit::kOk;
}

CLI::Option* AddRequestId(CLI::App& app, std::string& id) {
  return AddText(app, "--request-id", id, "ID",
                 "Run again with the same one, it changes nothing more");
}

CLI::Option* ImportedKey::AddPassphraseFlag(CLI::App& app) {
  return AddText(app, "--source-passphrase-file", passphrase_file, "FILE",
                 "For the file that is imported [the directory's]");
}

absl::StatusOr<std::shared_ptr<const KeyPair>> ImportedKey::Read(
    keys::Passphrase passphrase, std::optional<Algorithm> algorithm) const {
  if (passphrase_file) {
    SIGMILL_ASSIGN_OR_RETURN(passphrase, keys::PassphraseSource{*passphrase_file}.Read());
  }
  SIGMILL_ASSIGN_OR_RETURN(const keys::PrivateKey key,
                           keys::LoadPrivateKey(file, {passphrase, algorithm}));
  if (key.pair->seed.empty()) Say("the key has no seed, so it is kept in the expanded form");
  return key.pair;
}

}  // namespace sigmill::cli
