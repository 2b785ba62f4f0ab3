// The key commands that only read.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/json.h"
#include "base/status.h"
#include "cli/commands.h"
#include "cli/credentials.h"
#include "cli/log.h"
#include "cli/output.h"
#include "client/client.h"
#include "keys/directory.h"
#include "keys/files.h"
#include "keys/public_key.h"

namespace sigmill::cli {
namespace {

using keys::Format;
using Tolerate = keys::KeyDirectory::Tolerate;

absl::StatusOr<keys::KeyDirectory> Load(const Arguments& arguments, Tolerate tolerate) {
  SIGMILL_ASSIGN_OR_RETURN(auto passphrase, keys::ReadPassphrase(arguments.config.passphrase_file));
  return keys::KeyDirectory::Load(arguments.config.keys,
                                  {std::move(passphrase), arguments.key_name, tolerate});
}

absl::StatusOr<std::shared_ptr<const KeyPair>> FindPair(const Arguments& arguments) {
  SIGMILL_ASSIGN_OR_RETURN(const auto directory, Load(arguments, Tolerate::kNone));
  const auto key = directory.Find(arguments.key_name, arguments.key_version, keys::Use::kInspect);
  SIGMILL_RETURN_IF_ERROR(At(arguments.config.keys, key.status()));
  if ((*key)->disabled) Say("this version is disabled");
  return (*key)->pair;
}

absl::StatusOr<PublicKey> FindPublicKey(const Arguments& arguments) {
  if (arguments.server.address.empty()) {
    if (arguments.config.keys.empty()) {
      return absl::InvalidArgumentError("give --keys DIR or --server ADDRESS");
    }
    SIGMILL_ASSIGN_OR_RETURN(const auto pair, FindPair(arguments));
    return pair->public_key;
  }
  SIGMILL_ASSIGN_OR_RETURN(client::Options options, ServerOptions(arguments));
  SIGMILL_ASSIGN_OR_RETURN(const auto client, client::Client::Create(std::move(options)));
  SIGMILL_ASSIGN_OR_RETURN(const auto found,
                           client->GetPublicKey({arguments.key_name, arguments.key_version}));
  return *found.key;
}

std::string Encode(const PublicKey& key, Format format) {
  if (format == Format::kDer) return keys::PublicKeyDer(key);
  if (format == Format::kRaw) return std::string(AsText(key.bytes));
  if (format == Format::kJwk) return keys::PublicKeyJwk(key) + "\n";
  return keys::PublicKeyPem(key);
}

}  // namespace

absl::StatusOr<Exit> PrintPublicKey(const Arguments& arguments) {
  SIGMILL_ASSIGN_OR_RETURN(const PublicKey key, FindPublicKey(arguments));
  SIGMILL_RETURN_IF_ERROR(Print(Encode(key, arguments.format)));
  return Exit::kOk;
}

absl::StatusOr<Exit> ExportKey(const Arguments& arguments) {
  SIGMILL_ASSIGN_OR_RETURN(const auto pair, FindPair(arguments));
  keys::Passphrase passphrase;
  if (arguments.other_passphrase_file) {
    SIGMILL_ASSIGN_OR_RETURN(passphrase, keys::ReadFirstLine(*arguments.other_passphrase_file));
  }
  SIGMILL_ASSIGN_OR_RETURN(
      const SecretBytes encoded,
      keys::EncodePrivateKey(*pair, arguments.form.value_or(keys::BestForm(*pair)),
                             arguments.format, passphrase));
  if (pair->seed.empty()) {
    Say("the key came without its seed, so this is the expanded form, which some libraries refuse");
  }
  const std::string out = arguments.out.value_or("-");
  SIGMILL_RETURN_IF_ERROR(out == "-" ? Print(AsText(encoded)) : keys::WriteNewFile(out, encoded));
  return Exit::kOk;
}

// Without the passphrase, an encrypted key's algorithm and thumbprint are not known.
absl::StatusOr<Exit> ListKeys(const Arguments& arguments) {
  SIGMILL_ASSIGN_OR_RETURN(const auto directory, Load(arguments, Tolerate::kLocked));
  if (!arguments.key_name.empty()) {
    SIGMILL_RETURN_IF_ERROR(At(arguments.config.keys, directory.Find(arguments.key_name).status()));
  }
  int width = 4;
  for (const auto& [name, key] : directory.keys()) {
    width = std::max(width, static_cast<int>(name.size()));
  }
  static constexpr char kRow[] = "%-*s  %7s  %-9s  %-8s  %-9s  %s\n";
  std::string text;
  if (!arguments.json) {
    text =
        absl::StrFormat(kRow, width, "NAME", "VERSION", "ALGORITHM", "STATE", "ENCRYPTED", "KID");
  }
  for (const auto& [name, key] : directory.keys()) {
    for (const auto& [number, version] : key.versions) {
      const bool known = version.pair != nullptr;
      const std::string algorithm(known ? Name(version.pair->algorithm()) : "-");
      const std::string kid = known ? keys::Thumbprint(version.pair->public_key) : "-";
      if (arguments.json) {
        absl::StrAppendFormat(
            &text,
            R"({"name":"%s","key_version":%d,"algorithm":%s,"state":"%s","encrypted":%s,"kid":%s}%c)",
            name, number, known ? JsonString(algorithm) : "null", key.StateOf(version),
            version.encrypted ? "true" : "false", known ? JsonString(kid) : "null", '\n');
      } else {
        absl::StrAppendFormat(&text, kRow, width, name, std::to_string(number), algorithm,
                              key.StateOf(version), version.encrypted ? "yes" : "no", kid);
      }
    }
  }
  SIGMILL_RETURN_IF_ERROR(Print(text));
  return Exit::kOk;
}

}  // namespace sigmill::cli
