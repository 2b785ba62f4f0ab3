#include "cli/manifest/run.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "cli/batch/records.h"
#include "cli/manifest/tree.h"

namespace sigmill::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxManifestBytes = size_t{1} << 30;

absl::StatusOr<std::string> ReadManifest(const std::string& path) {
  SIGMILL_ASSIGN_OR_RETURN(Input input, Input::Open(path));
  std::string text;
  const uint64_t size = input.size().value_or(0);
  if (size <= kMaxManifestBytes) {
    text.reserve(size);
    SIGMILL_RETURN_IF_ERROR(input.ReadPast(kMaxManifestBytes, text));
  }
  if (std::max<uint64_t>(size, text.size()) <= kMaxManifestBytes) return text;
  return absl::InvalidArgumentError(path + " is over 1 GiB, which is the most for a manifest");
}

// A slip such as `--manifest dist/app.bin` must not cost a file.
absl::Status CheckManifestReplaceable(const std::string& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored) || fs::is_empty(path, ignored)) return absl::OkStatus();
  const absl::StatusOr<std::string> old = ReadManifest(path);
  if (old.ok() && Manifest::Parse(*old).ok()) return absl::OkStatus();
  return absl::AlreadyExistsError(path +
                                  " is not a manifest, so it stays; give --force to replace it");
}

Item ManifestItem(const Source& source, const std::string& text) {
  Item item;
  item.id = *source.manifest;
  item.signature_file = item.id + ".sig";
  item.context = source.context;
  item.borrowed = AsBytes(text);
  return item;
}

void CountFile(Tally& tally, const std::string& id, const absl::Status& fault) {
  Entry entry;
  entry.id = id;
  entry.fault = fault;
  entry.unreadable = !fault.ok() && !absl::IsInvalidArgument(fault);
  tally.Count(entry, fault.ok());
}

absl::StatusOr<Exit> Conclude(const Tally& tally, const std::string& summary,
                              ErrorReporter errors = {}) {
  SIGMILL_RETURN_IF_ERROR(Print(tally.output));
  errors.Add(tally);
  errors.Finish();
  Say(summary);
  return tally.exit;
}

std::string AndExcluded(const Tree& tree) {
  return tree.excluded == 0 ? "" : absl::StrCat(tree.excluded, " excluded, ");
}

// Sets the tree beside the list. Both are in order.
class Comparison {
 public:
  Comparison(Tree& tree, const std::vector<Manifest::Line>& listed) {
    std::vector<const Manifest::Line*> partners;
    auto next = listed.begin();
    for (Tree::File& file : tree.files) {
      for (; next != listed.end() && next->path < file.path; ++next)
        Differs(tree, next->path, "missing", missing_);
      file.wanted = next != listed.end() && next->path == file.path;
      partners.push_back(file.wanted ? &*next++ : nullptr);
    }
    for (; next != listed.end(); ++next) Differs(tree, next->path, "missing", missing_);
    tree.Hash();
    for (size_t i = 0; i < partners.size(); ++i) {
      const Tree::File& file = tree.files[i];
      if (!file.fault.ok()) {
        Fails(tree.Shown(file.path), file.fault);
      } else if (partners[i] == nullptr) {
        Differs(tree, file.path, "added", added_);
      } else if (file.digest != partners[i]->digest()) {
        Differs(tree, file.path, "changed", changed_);
      } else {
        ++tally.good;
      }
    }
  }

  [[nodiscard]] std::string Counts() const {
    const size_t others = tally.bad - changed_ - missing_ - added_;
    return absl::StrCat(tally.good, " unchanged, ", changed_, " changed, ", missing_, " missing, ",
                        added_, " added, ", others == 0 ? "" : absl::StrCat(others, " not read, "));
  }

  Tally tally;
  ErrorReporter errors;  // these two are of what has left the tally
  absl::Status printed;

 private:
  void Fails(const std::string& id, const absl::Status& fault) {
    CountFile(tally, id, fault);
    AddVerdictLine(tally.output, id, {.error = std::string(fault.message())});
    if (tally.errors.size() < 1024) return;
    printed.Update(Print(std::exchange(tally.output, "")));
    errors.Add(tally);
    tally.errors.clear();
  }

  void Differs(const Tree& tree, std::string_view path, const std::string& how, size_t& count) {
    ++count;
    const std::string id = tree.Shown(std::string(path));
    Fails(id, absl::InvalidArgumentError(how + ": " + id));
  }

  size_t changed_ = 0, missing_ = 0, added_ = 0;
};

}  // namespace

absl::Status CheckManifestOperands(const Source& source) {
  std::error_code ignored;
  if (source.files.size() != 1 || fs::is_regular_file(source.files[0], ignored) ||
      source.files[0] == "-") {
    return absl::InvalidArgumentError("--manifest takes one directory");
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
  if (tree.files.empty())
    return absl::InvalidArgumentError(run.source.files[0] + " has no file to list");
  tree.Hash();
  Tally faults;
  std::string text;
  for (const Tree::File& file : tree.files) {
    AddManifestLine(text, file.path, file.digest);
    if (file.fault.ok()) continue;
    CountFile(faults, tree.Shown(file.path), file.fault);
    AddErrorLine(faults.output, tree.Shown(file.path), file.fault);
  }
  if (faults.bad > 0)
    return Conclude(faults, absl::StrCat(faults.bad, " failed, so no manifest was written"));
  if (text.size() > kMaxManifestBytes)
    return absl::InvalidArgumentError("the manifest would be over 1 GiB");

  SIGMILL_RETURN_IF_ERROR(output.Write(text));
  std::vector<Item> claims;
  claims.push_back(ManifestItem(run.source, text));
  SIGMILL_ASSIGN_OR_RETURN(const Tally tally, run.Sign(chosen, progress, std::move(claims)));
  if (tally.bad > 0) return Conclude(tally, "no manifest was written");
  SIGMILL_RETURN_IF_ERROR(output.Commit());
  return Conclude(tally,
                  absl::StrCat(tree.files.size(), " listed, ", AndExcluded(tree), "signed ",
                               chosen.signer->where(), " ", progress.Rate(tree.files.size())));
}

absl::StatusOr<Exit> VerifyManifest(const VerifyRun& run, const ChosenKey& chosen) {
  const std::string& path = *run.source.manifest;
  Progress progress(nullptr);
  // It is read once, so what is compared is what was verified.
  SIGMILL_ASSIGN_OR_RETURN(const std::string text, ReadManifest(path));
  std::vector<Item> claims;
  Item& item = claims.emplace_back(ManifestItem(run.source, text));
  const std::string signature = run.signatures.value_or(item.signature_file);
  run.ReadOwnSignature(item);
  SIGMILL_ASSIGN_OR_RETURN(const Tally signed_by, run.Verify(chosen, progress, std::move(claims)));
  if (signed_by.good != 1) {
    if (signed_by.unexplained > 0) {
      Say(path +
          " has changed since it was signed, or was signed with another key, --context or "
          "--prehash");
    }
    return Conclude(signed_by, "there is no valid signature, so no file was checked");
  }
  const absl::StatusOr<Manifest> manifest = Manifest::Parse(text);
  SIGMILL_RETURN_IF_ERROR(At(path, manifest.status()));
  const std::vector<Manifest::Line>& listed = manifest->lines();

  const auto is_listed = [&](const std::string& name) {
    const auto at = std::ranges::lower_bound(listed, name, {}, &Manifest::Line::path);
    return at != listed.end() &&
           (name.ends_with('/') ? at->path.starts_with(name) : at->path == name);
  };
  SIGMILL_ASSIGN_OR_RETURN(
      Tree tree,
      Tree::Walk(run.source.files[0], {run.source.walk.excluded, {path, signature}, is_listed}));
  for (const std::string& own : tree.own) {
    if (is_listed(own))
      return absl::InvalidArgumentError(path + " lists itself or its signature: " + own);
  }
  Comparison comparison(tree, listed);
  SIGMILL_RETURN_IF_ERROR(comparison.printed);
  Tally& tally = comparison.tally;
  if (tally.bad == 0) {
    tally.output = signed_by.output;
  } else {
    AddVerdictLine(tally.output, path, {.error = "its signature is valid, but the tree differs"});
  }
  return Conclude(tally,
                  absl::StrCat(comparison.Counts(), AndExcluded(tree), chosen.signer->where(), " ",
                               progress.Rate(tally.good + tally.bad)),
                  comparison.errors);
}

}  // namespace sigmill::cli
