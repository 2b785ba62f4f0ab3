#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "cli/batch/records.h"
#include "cli/manifest/common.h"
#include "cli/manifest/run.h"
#include "cli/manifest/statement.h"
#include "keys/formats/dsse.h"

namespace sigmill::cli {
namespace {

// The verdicts on a tree's entries. They are printed as they come, since there may be millions.
class Differences {
 public:
  void Fails(const std::string& id, const absl::Status& fault) {
    CountFile(tally, id, fault);
    AddVerdictLine(tally.output, id, {.error = std::string(fault.message())});
    if (tally.errors.size() < 1024) return;
    printed.Update(Print(std::exchange(tally.output, "")));
    errors.Add(tally);
    tally.errors.clear();
  }

  void Differs(const std::string& id, const std::string& how, const std::string& detail = "") {
    ++counts_[how];
    Fails(id, absl::InvalidArgumentError(how + ": " + id + detail));
  }

  // Returns whether a file that was read is as listed. `kind` is what to take it for.
  bool Compare(const std::string& id, const Tree::File& file, const Kind& kind,
               const Manifest& manifest, const Manifest::Line& line) {
    const Kind& listed = manifest.KindOf(line.path);
    if (kind != listed) {
      Differs(id, "changed", " is " + file.kind.Describe() + ", and was " + listed.Describe());
    } else if (kind.is_file() && file.digest != line.digest()) {
      Differs(id, "changed");
    } else {
      ++tally.good;
      return true;
    }
    return false;
  }

  [[nodiscard]] std::string Counts() const {
    std::string text = absl::StrCat(tally.good, " unchanged, ");
    size_t others = tally.bad;
    for (const char* how : {"changed", "missing", "added", "not listed"}) {
      if (!counts_.contains(how)) continue;
      absl::StrAppend(&text, counts_.at(how), " ", how, ", ");
      others -= counts_.at(how);
    }
    return others == 0 ? text : absl::StrCat(text, others, " not read, ");
  }

  Tally tally;
  ErrorReporter errors;  // these two are of what has left the tally
  absl::Status printed;

 private:
  std::map<std::string, size_t> counts_;
};

// The first whose path is not before that one.
const Manifest::Line* LineFrom(const Manifest& manifest, const std::string& path) {
  const auto at = std::ranges::lower_bound(manifest.lines(), path, {}, &Manifest::Line::path);
  return at != manifest.lines().end() ? &*at : nullptr;
}

// Both are in order.
void CompareTree(Tree& tree, const Manifest& manifest, Differences& differences) {
  const std::vector<Manifest::Line>& listed = manifest.lines();
  std::vector<const Manifest::Line*> partners;
  auto next = listed.begin();
  const auto missing = [&] {
    differences.Differs(tree.Shown(std::string(next++->path)), "missing");
  };
  for (Tree::File& file : tree.files) {
    while (next != listed.end() && next->path < file.path) missing();
    file.wanted = next != listed.end() && next->path == file.path;
    partners.push_back(file.wanted ? &*next++ : nullptr);
  }
  while (next != listed.end()) missing();
  tree.Hash();
  for (size_t i = 0; i < partners.size(); ++i) {
    const Tree::File& file = tree.files[i];
    const std::string id = tree.Shown(file.path);
    if (!file.fault.ok()) {
      differences.Fails(id, file.fault);
    } else if (partners[i] == nullptr) {
      differences.Differs(id, "added");
    } else {
      differences.Compare(id, file, manifest.has_kinds() ? file.kind : Kind(), manifest,
                          *partners[i]);
    }
  }
}

// Returns what there is to say of exclusions.
absl::StatusOr<std::string> CheckTree(const VerifyRun& run, const Manifest& manifest,
                                      Differences& differences) {
  const std::string& path = *run.source.manifest;
  const auto is_listed = [&](const std::string& name) {
    const Manifest::Line* const line = LineFrom(manifest, name);
    return line != nullptr &&
           (name.ends_with('/') ? line->path.starts_with(name) : line->path == name);
  };
  const Tree::Options options = {run.source.walk.excluded,
                                 {path, run.signatures.value_or(path + ".sig")},
                                 is_listed,
                                 manifest.has_kinds()};
  SIGMILL_ASSIGN_OR_RETURN(Tree tree, Tree::Walk(run.source.files[0], options));
  for (const std::string& own : tree.own) {
    if (is_listed(own))
      return absl::InvalidArgumentError(path + " lists itself or its signature: " + own);
  }
  if (!manifest.has_kinds())
    Say(path + " lists only files, so links, modes and empty directories are not checked");
  CompareTree(tree, manifest, differences);
  return AndExcluded(tree);
}

// A download keeps no modes, so only a file's contents count, and any rights that it has gained.
void CheckFiles(const VerifyRun& run, const Manifest& manifest, Differences& differences) {
  const auto folder_of = [](const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(file, ignored).parent_path(),
                                             ignored);
  };
  Tree named = {.prefix = "", .files = {}};
  for (const std::string& file : run.source.files)
    named.files.push_back({.path = file, .link = true});
  named.Hash();
  const std::filesystem::path top = folder_of(*run.source.manifest);
  for (const Tree::File& file : named.files) {
    const std::string path = (folder_of(file.path) / std::filesystem::path(file.path).filename())
                                 .lexically_relative(top);
    const Manifest::Line* const line = LineFrom(manifest, path);
    if (!file.fault.ok()) {
      differences.Fails(file.path, file.fault);
      continue;
    }
    if (line == nullptr || line->path != path) {
      differences.Differs(file.path, "not listed",
                          " is " + Quoted(path) + " from the manifest's folder");
      continue;
    }
    const Kind& listed = manifest.KindOf(path);
    const auto gained = [&](const char* word) {
      return absl::StrContains(file.kind.words, word) && !absl::StrContains(listed.words, word);
    };
    const bool fits = listed.is_file() && !gained("setuid") && !gained("setgid");
    if (differences.Compare(file.path, file, fits ? listed : file.kind, manifest, *line)) {
      AddVerdictLine(differences.tally.output, file.path, {.valid = true});
    }
  }
}

// It is read once, so what is compared is what was verified. `text` becomes the payload of an
// envelope.
absl::StatusOr<Tally> VerifyText(const VerifyRun& run, const ChosenKey& chosen, Progress& progress,
                                 std::string& text) {
  std::vector<Item> claims(1);
  Item& item = claims[0];
  item.id = *run.source.manifest;
  item.context = run.source.context;
  if (!run.source.dsse && !IsEnvelope(text)) {
    item.signature_file = item.id + ".sig";
    item.borrowed = AsBytes(text);
    run.ReadOwnSignature(item);
    return run.Verify(chosen, progress, std::move(claims));
  }
  if (run.signatures)
    return absl::InvalidArgumentError("an envelope holds its signature, so leave out --signatures");
  if (text.size() > 2 * kMaxStatementBytes)
    return absl::InvalidArgumentError(item.id + " is too large for an envelope");
  absl::StatusOr<keys::Jws> envelope = keys::ParseDsse(text);
  SIGMILL_RETURN_IF_ERROR(At(item.id, envelope.status()));
  if (envelope->payload_type != kStatementType) {
    return absl::InvalidArgumentError(item.id + " holds no in-toto statement, but " +
                                      Quoted(envelope->payload_type));
  }
  text = std::move(envelope->payload);
  item.payload = std::move(envelope->signing_input);
  item.record.signature = SharedBytes(std::move(envelope->signature));
  return run.Verify(chosen, progress, std::move(claims));
}

}  // namespace

absl::StatusOr<Exit> VerifyManifest(const VerifyRun& run, const ChosenKey& chosen) {
  const std::string& path = *run.source.manifest;
  Progress progress(nullptr);
  SIGMILL_ASSIGN_OR_RETURN(std::string text, ReadManifest(path));
  const bool statement = IsEnvelope(text);
  SIGMILL_ASSIGN_OR_RETURN(const Tally signed_by, VerifyText(run, chosen, progress, text));
  if (signed_by.good != 1) {
    if (signed_by.unexplained > 0) {
      Say(path +
          " has changed since it was signed, or was signed with another key, --context or "
          "--prehash");
    }
    return Conclude(signed_by, "there is no valid signature, so no file was checked");
  }
  if (statement) {
    absl::StatusOr<std::string> converted = ManifestOfStatement(text);
    SIGMILL_RETURN_IF_ERROR(At(path, converted.status()));
    text = *std::move(converted);
  }
  const absl::StatusOr<Manifest> manifest = Manifest::Parse(text);
  SIGMILL_RETURN_IF_ERROR(At(path, manifest.status()));

  Differences differences;
  Tally& tally = differences.tally;
  std::string excluded;
  if (std::error_code ignored; std::filesystem::is_directory(run.source.files[0], ignored)) {
    SIGMILL_ASSIGN_OR_RETURN(excluded, CheckTree(run, *manifest, differences));
    if (tally.bad == 0) {
      tally.output = signed_by.output;
    } else {
      AddVerdictLine(tally.output, path, {.error = "its signature is valid, but the tree differs"});
    }
  } else {
    CheckFiles(run, *manifest, differences);
  }
  SIGMILL_RETURN_IF_ERROR(differences.printed);
  return Conclude(tally,
                  absl::StrCat(differences.Counts(), excluded, chosen.signer->where(), " ",
                               progress.Rate(tally.good + tally.bad)),
                  differences.errors);
}

}  // namespace sigmill::cli
