#include <algorithm>
#include <filesystem>

#include "cli/batch/records.h"
#include "cli/manifest/common.h"
#include "cli/manifest/run.h"
#include "cli/manifest/statement.h"
#include "client/any_size.h"
#include "keys/formats/dsse.h"

namespace sigmill::cli {
namespace {

namespace fs = std::filesystem;

// A slip such as `--manifest dist/app.bin` must not cost a file.
absl::Status CheckManifestReplaceable(const std::string& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored) || fs::is_empty(path, ignored)) return absl::OkStatus();
  const absl::StatusOr<std::string> old = ReadManifest(path);
  if (old.ok() &&
      (IsEnvelope(*old) ? keys::ParseDsse(*old).value_or(keys::Jws()).payload_type == kStatementType
                        : Manifest::Parse(*old).ok()))
    return absl::OkStatus();
  return absl::AlreadyExistsError(path +
                                  " is not a manifest, so it stays; give --force to replace it");
}

absl::StatusOr<std::string> TextToSign(const Tree& tree, bool dsse) {
  if (dsse) {
    SIGMILL_ASSIGN_OR_RETURN(const std::string statement, StatementOf(tree));
    return keys::DsseSigningInput(kStatementType, AsBytes(statement));
  }
  std::string text(kManifestHeader);
  for (const Tree::File& file : tree.files)
    AddManifestEntry(text, file.path, file.kind, file.digest);
  if (text.size() > kMaxManifestBytes)
    return absl::InvalidArgumentError("the manifest would be over 1 GiB");
  return text;
}

absl::StatusOr<client::Signed> SignText(const SignRun& run, const ChosenKey& chosen,
                                        const std::string& text, Progress& progress) {
  Entry entry;
  entry.context = run.source.context;
  entry.borrowed = AsBytes(text);
  if (run.source.prehash != nullptr) entry.ReplaceWithDigest(*run.source.prehash, progress);
  SIGMILL_RETURN_IF_ERROR(entry.fault);
  client::Document document = entry.AsDocument(progress);
  SIGMILL_ASSIGN_OR_RETURN(auto results, client::SignAnySize(*chosen.signer, chosen.key,
                                                             {&document, 1}, run.deterministic));
  return std::move(results[0]);
}

// Two files cannot be replaced at once. So the old signature goes first, once both drafts are
// whole: a kill may leave a manifest without a signature, but never with another's.
absl::Status Replace(Output& manifest, const std::string& signature_path,
                     std::optional<std::string_view> signature) {
  std::optional<Output> own;
  if (signature) {
    SIGMILL_ASSIGN_OR_RETURN(Output opened, Output::Open(signature_path, Output::Mode::kDerived));
    SIGMILL_RETURN_IF_ERROR(own.emplace(std::move(opened)).Write(*signature));
  }
  if (unlink(signature_path.c_str()) != 0 && errno != ENOENT)
    return FileError("replace", signature_path);
  SIGMILL_RETURN_IF_ERROR(manifest.Commit());
  return own ? own->Commit() : absl::OkStatus();
}

}  // namespace

absl::Status CheckManifestOperands(const Source& source) {
  std::error_code ignored;
  const auto is_file = [&](const std::string& path) {
    return path != "-" && !fs::is_directory(path, ignored);
  };
  const bool tree = source.files.size() == 1 && source.files[0] != "-" &&
                    !fs::is_regular_file(source.files[0], ignored);
  if (!tree && (source.walk.signing || !std::ranges::all_of(source.files, is_file))) {
    return absl::InvalidArgumentError(source.walk.signing
                                          ? "--manifest takes one directory"
                                          : "--manifest takes one directory, or files");
  }
  const std::string& path = *source.manifest;
  if (path == "-" || fs::is_other(path, ignored) || fs::is_directory(path, ignored)) {
    return absl::InvalidArgumentError("--manifest names a regular file, and " + path + " is none");
  }
  return absl::OkStatus();
}

absl::StatusOr<Exit> SignManifest(const SignRun& run, const ChosenKey& chosen) {
  const std::string& path = *run.source.manifest;
  const std::string signature = path + ".sig";
  if (std::error_code ignored; fs::is_symlink(path, ignored)) {
    return absl::InvalidArgumentError(path + " is a link; name the manifest itself");
  }
  if (!run.force) {
    SIGMILL_RETURN_IF_ERROR(CheckManifestReplaceable(path));
    SIGMILL_RETURN_IF_ERROR(CheckReplaceable(signature, false));
  }
  Progress progress(nullptr);
  SIGMILL_ASSIGN_OR_RETURN(Output output, Output::Open(path, Output::Mode::kDerived));
  const Tree::Options options = {run.source.walk.excluded,
                                 {path, signature, output.draft(), Output::DraftOf(signature)}};
  SIGMILL_ASSIGN_OR_RETURN(Tree tree, Tree::Walk(run.source.files[0], options));
  if (std::ranges::none_of(tree.files,
                           [](const Tree::File& file) { return file.kind.is_file(); })) {
    return absl::InvalidArgumentError(run.source.files[0] + " has no file to list");
  }
  tree.Hash();
  Tally tally;
  const auto fail = [&](const std::string& id, const absl::Status& fault) {
    CountFile(tally, id, fault);
    AddErrorLine(tally.output, id, fault);
  };
  for (const Tree::File& file : tree.files) {
    if (!file.fault.ok()) fail(tree.Shown(file.path), file.fault);
  }
  if (tally.bad > 0)
    return Conclude(tally, absl::StrCat(tally.bad, " failed, so no manifest was written"));

  const bool dsse = run.source.dsse;
  SIGMILL_ASSIGN_OR_RETURN(std::string text, TextToSign(tree, dsse));
  SIGMILL_ASSIGN_OR_RETURN(const client::Signed made, SignText(run, chosen, text, progress));
  if (!made.signature.ok()) {
    fail(path, absl::InvalidArgumentError(At(path, made.signature.status()).message()));
    return Conclude(tally, "no manifest was written");
  }
  if (dsse) {
    SIGMILL_ASSIGN_OR_RETURN(const auto key,
                             chosen.signer->GetPublicKey({chosen.key.name, made.key_version}));
    text = keys::DsseEnvelope(kStatementType, text, keys::Thumbprint(*key.key),
                              AsBytes(made.signature->view())) +
           "\n";
  }
  SIGMILL_RETURN_IF_ERROR(output.Write(text));
  SIGMILL_RETURN_IF_ERROR(
      Replace(output, signature, dsse ? std::nullopt : std::optional(made.signature->view())));
  AddFileLine(tally.output, path, dsse ? path : signature, made.key_version);
  return Conclude(tally,
                  absl::StrCat(tree.files.size(), " listed, ", AndExcluded(tree), "signed ",
                               chosen.signer->where(), " ", progress.Rate(tree.files.size())));
}

}  // namespace sigmill::cli
