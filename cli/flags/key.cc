#include "cli/flags/key.h"

#include "base/status.h"
#include "cli/flags/engine.h"
#include "client/client.h"
#include "client/local_signer.h"
#include "keys/formats/public_key_forms.h"

namespace sigmill::cli {

KeyFlags::KeyFlags(CLI::App& app, client::Use use) : use_(use), server_(app) {
  CLI::App& one = *app.add_option_group("Key")->require_option(1);
  CLI::Option* const file = AddText(one, "--key-file", private_file_, "FILE", "A private key");
  CLI::Option* const name =
      AddText(one, "--key", key_.name, "NAME", "A key in --keys, or on --server");
  if (use == client::Use::kVerify) {
    AddText(one, "--public-key", public_files_, "FILE",
            "Keys or certificates, or a JWK Set; may be repeated")
        ->allow_extra_args(false);
    AddKeyVersion(app, key_.version, "The key's version [the record's, or else each enabled one]")
        ->needs(name);
  } else {
    AddKeyVersion(app, key_.version)->needs(name);
  }
  AddAlgorithm(app, algorithm_, "Of a --key-file that is a bare seed")->needs(file);
  CLI::Option* const server = server_.flag()->needs(name);
  AddKeyDirectory(app, directory_)->needs(name)->excludes(server);
  AddPassphrase(app, passphrase_, server);
  AddEngineFlags(app, engine_, server);
  engine_.log = SayIfAmiss;
}

std::vector<std::string> KeyFlags::WithFiles(std::vector<std::string> others) const {
  others.insert(others.end(), {private_file_, passphrase_.file});
  others.insert(others.end(), public_files_.begin(), public_files_.end());
  std::ranges::copy(server_.files(), std::back_inserter(others));
  return others;
}

absl::StatusOr<std::unique_ptr<client::Signer>> KeyFlags::OpenSigner(
    const keys::PublicKeys& public_keys) const {
  if (server_.given()) {
    SIGMILL_ASSIGN_OR_RETURN(client::Options options, server_.Read());
    return client::Connect(std::move(options));
  }
  const auto here = [&](auto held) -> absl::StatusOr<std::unique_ptr<client::Signer>> {
    SIGMILL_ASSIGN_OR_RETURN(auto engine, client::LocalSigner::StartEngine(engine_));
    auto signer = std::make_unique<client::LocalSigner>(std::move(engine), std::move(held));
    if (short_prehash) signer->AllowShortPreHashes();
    return signer;
  };
  if (!public_keys.empty()) return here(public_keys);
  SIGMILL_ASSIGN_OR_RETURN(const auto passphrase, passphrase_.Read());
  if (!private_file_.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(auto key,
                             keys::LoadPrivateKey(private_file_, {passphrase, algorithm_}));
    return here(std::move(key.pair));
  }
  if (directory_.empty()) {
    return absl::InvalidArgumentError(
        "--key needs --keys DIR or --server ADDRESS, or else SIGMILL_KEYS or SIGMILL_SERVER");
  }
  SIGMILL_ASSIGN_OR_RETURN(auto directory,
                           keys::KeyDirectory::Load(directory_, {passphrase, key_.name}));
  SIGMILL_RETURN_IF_ERROR(At(directory_, directory.Find(key_.name).status()));
  return here(std::move(directory));
}

absl::StatusOr<ChosenKey> KeyFlags::Open() const {
  ChosenKey chosen = {nullptr, key_, {}};
  SIGMILL_ASSIGN_OR_RETURN(chosen.public_keys, keys::LoadPublicKeys(public_files_));
  SIGMILL_ASSIGN_OR_RETURN(chosen.signer, OpenSigner(chosen.public_keys));
  SIGMILL_ASSIGN_OR_RETURN(chosen.versions, chosen.signer->ListVersions(key_, use_));
  return chosen;
}

}  // namespace sigmill::cli
