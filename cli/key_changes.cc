// The key commands that change the key directory.
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/log.h"
#include "keys/editor.h"
#include "keys/layout.h"

namespace sigmill::cli {
namespace {

using keys::KeyEditor;
using Pair = std::shared_ptr<const KeyPair>;

absl::StatusOr<Pair> ReadKeyFile(const Arguments& arguments, keys::Passphrase passphrase) {
  if (arguments.other_passphrase_file) {
    SIGMILL_ASSIGN_OR_RETURN(passphrase, keys::ReadPassphrase(*arguments.other_passphrase_file));
  }
  SIGMILL_ASSIGN_OR_RETURN(
      const keys::PrivateKey key,
      keys::LoadPrivateKey(arguments.key_file, {passphrase, arguments.algorithm}));
  if (key.pair->seed.empty()) Say("the key has no seed, so it is kept in the expanded form");
  return key.pair;
}

absl::StatusOr<Pair> NewPair(const Arguments& arguments, const keys::Passphrase& passphrase,
                             Algorithm usual) {
  if (!arguments.key_file.empty()) return ReadKeyFile(arguments, passphrase);
  return keys::Generate(arguments.algorithm.value_or(usual));
}

// Says what a server will now do with the key, which is not always what was just asked.
absl::StatusOr<Exit> Report(const Arguments& arguments, const std::string& change) {
  SIGMILL_ASSIGN_OR_RETURN(
      const auto directory,
      keys::KeyDirectory::Load(
          arguments.config.keys,
          {.only = arguments.key_name, .tolerate = keys::KeyDirectory::Tolerate::kAll}));
  const auto signing = directory.Find(arguments.key_name, 0, keys::Use::kSign);
  Say(signing.ok()
          ? absl::StrCat(change, "; version ", (*signing)->version, " signs")
          : absl::StrCat(change, "; it does not sign, since ", signing.status().message()));
  return Exit::kOk;
}

absl::StatusOr<Exit> SetDisabled(const Arguments& arguments, bool disabled) {
  SIGMILL_ASSIGN_OR_RETURN(KeyEditor editor,
                           KeyEditor::Open(arguments.config.keys, arguments.key_name, {}, false));
  SIGMILL_RETURN_IF_ERROR(
      At(arguments.config.keys, editor.SetDisabled(arguments.key_version, disabled)));
  const bool all = arguments.key_version == keys::kAllVersions;
  return Report(arguments,
                absl::StrCat(disabled ? "disabled " : "enabled ",
                             all ? "" : absl::StrCat("version ", arguments.key_version, " of "),
                             "key ", Quoted(arguments.key_name)));
}

}  // namespace

absl::StatusOr<Exit> CreateKey(const Arguments& arguments) {
  SIGMILL_ASSIGN_OR_RETURN(const auto passphrase,
                           keys::ReadPassphrase(arguments.config.passphrase_file));
  SIGMILL_ASSIGN_OR_RETURN(const Pair pair, NewPair(arguments, passphrase, Algorithm::kMlDsa65));
  SIGMILL_ASSIGN_OR_RETURN(KeyEditor editor, KeyEditor::Open(arguments.config.keys,
                                                             arguments.key_name, passphrase, true));
  SIGMILL_RETURN_IF_ERROR(editor.Create(*pair));
  return Report(arguments, absl::StrCat("added the ", std::string(Name(pair->algorithm())), " key ",
                                        Quoted(arguments.key_name), " to ", arguments.config.keys,
                                        passphrase.empty() ? ", not encrypted" : ", encrypted"));
}

absl::StatusOr<Exit> RotateKey(const Arguments& arguments) {
  SIGMILL_ASSIGN_OR_RETURN(const auto passphrase,
                           keys::ReadPassphrase(arguments.config.passphrase_file));
  SIGMILL_ASSIGN_OR_RETURN(
      KeyEditor editor,
      KeyEditor::Open(arguments.config.keys, arguments.key_name, passphrase, false));
  SIGMILL_RETURN_IF_ERROR(At(arguments.config.keys, editor.key().status()));
  const std::string of_key = " of key " + Quoted(arguments.key_name);
  if (arguments.activate) {
    SIGMILL_ASSIGN_OR_RETURN(const uint32_t version, editor.Activate());
    return Report(arguments, absl::StrCat("activated version ", version, of_key));
  }
  SIGMILL_ASSIGN_OR_RETURN(const Algorithm algorithm, editor.CurrentAlgorithm());
  SIGMILL_ASSIGN_OR_RETURN(const Pair pair, NewPair(arguments, passphrase, algorithm));
  SIGMILL_ASSIGN_OR_RETURN(const uint32_t version, editor.Rotate(*pair, arguments.stage));
  return Report(arguments,
                absl::StrCat(arguments.stage ? "staged " : "added ",
                             std::string(Name(pair->algorithm())), " version ", version, of_key));
}

absl::StatusOr<Exit> DisableKey(const Arguments& arguments) { return SetDisabled(arguments, true); }
absl::StatusOr<Exit> EnableKey(const Arguments& arguments) { return SetDisabled(arguments, false); }

}  // namespace sigmill::cli
