#include "base/status.h"
#include "cli/commands.h"
#include "cli/io.h"
#include "cli/log.h"
#include "keys/directory.h"
#include "keys/encoding.h"

namespace sigmill::cli {
namespace {

absl::StatusOr<Exit> Add(const Arguments& arguments, const KeyPair& pair) {
  SIGMILL_RETURN_IF_ERROR(
      keys::KeyDirectory::Add(arguments.key_directory, arguments.key_name, pair));
  Say("added the " + std::string(Name(pair.algorithm())) + " key '" + arguments.key_name + "' to " +
      arguments.key_directory);
  return Exit::kOk;
}

std::string Encode(const PublicKey& key, const std::string& format) {
  if (format == "der") return keys::PublicKeyDer(key);
  if (format == "raw") return std::string(AsText(key.bytes));
  if (format == "jwk") return keys::PublicKeyJwk(key) + "\n";
  return keys::PublicKeyPem(key);
}

}  // namespace

absl::StatusOr<Exit> CreateKey(const Arguments& arguments) {
  const std::optional<Algorithm> algorithm = AlgorithmNamed(arguments.algorithm);
  if (!algorithm) return absl::InvalidArgumentError("unknown algorithm " + arguments.algorithm);
  SIGMILL_ASSIGN_OR_RETURN(const auto pair, keys::Generate(*algorithm));
  return Add(arguments, *pair);
}

absl::StatusOr<Exit> ImportKey(const Arguments& arguments) {
  SIGMILL_ASSIGN_OR_RETURN(const auto pair, keys::LoadPrivateKey(arguments.key_file));
  return Add(arguments, *pair);
}

absl::StatusOr<Exit> PrintPublicKey(const Arguments& arguments) {
  SIGMILL_ASSIGN_OR_RETURN(const auto directory,
                           keys::KeyDirectory::Load(arguments.key_directory, arguments.key_name));
  const auto key = directory.Find(arguments.key_name, arguments.key_version);
  SIGMILL_RETURN_IF_ERROR(At(arguments.key_directory, key.status()));
  SIGMILL_RETURN_IF_ERROR(
      Output::WriteWhole("-", Encode((*key)->pair->public_key, arguments.format)));
  return Exit::kOk;
}

}  // namespace sigmill::cli
