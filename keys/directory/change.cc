#include "keys/directory/change.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/directory/editor.h"

namespace sigmill::keys {
namespace {

using Kind = Change::Kind;

class Changer {
 public:
  Changer(const Change& change, const ChangeOptions& options, KeyEditor& editor)
      : change_(change), options_(options), editor_(editor) {}

  absl::StatusOr<Changed> Run() {
    if (change_.kind == Kind::kCreate) return Create();
    SIGMILL_ASSIGN_OR_RETURN(const Key* const key, editor_.key());
    if (change_.kind == Kind::kRotate || change_.kind == Kind::kStage) return Rotate(*key);
    if (change_.kind == Kind::kActivate) return Activate(*key);
    SIGMILL_RETURN_IF_ERROR(
        change_.kind == Kind::kRetire
            ? editor_.Retire(change_.version)
            : editor_.SetDisabled(change_.version, change_.kind == Kind::kDisable));
    return Done(true, change_.version);
  }

 private:
  [[nodiscard]] Changed Done(bool made, uint32_t version) const {
    return {.made = made, .version = version, .kind = taken_, .warning = editor_.left_undone()};
  }

  static bool IsYounger(const KeyVersion& version, std::optional<absl::Duration> age) {
    return age && version.created && absl::Now() - *version.created < *age;
  }

  [[nodiscard]] std::optional<absl::Duration> ActivateAfter() const {
    if (change_.activate_after || change_.kind == Kind::kStage) return change_.activate_after;
    return std::min(*change_.if_older_than, absl::Hours(1));
  }

  [[nodiscard]] absl::Status CheckPlain() const {
    if (!options_.passphrase.empty()) return absl::OkStatus();
    if (options_.encrypted_only) {
      return absl::FailedPreconditionError("keys must be encrypted, but there is no passphrase");
    }
    SIGMILL_ASSIGN_OR_RETURN(const auto other, editor_.AnEncryptedFile());
    if (!other) return absl::OkStatus();
    return absl::UnauthenticatedError(other->string() +
                                      " is encrypted, so a new key must be too; give the "
                                      "passphrase with --passphrase-file or SIGMILL_PASSPHRASE");
  }

  [[nodiscard]] absl::StatusOr<std::shared_ptr<const KeyPair>> NewPair(
      std::optional<Algorithm> usual) const {
    if (change_.imported != nullptr) return change_.imported;
    if (const auto algorithm = change_.algorithm ? change_.algorithm : usual) {
      return Generate(*algorithm);
    }
    return absl::InvalidArgumentError("the current version of key " + Quoted(change_.name) +
                                      " is gone, so give --alg");
  }

  absl::StatusOr<Changed> Create() {
    if (editor_.FindRequest()) return Done(true, 1);
    const std::shared_ptr<const KeyPair>& pair = change_.imported;
    if (change_.if_absent &&
        editor_.CurrentAlgorithm().value_or(std::nullopt) == pair->algorithm()) {
      return Done(false, (*editor_.key())->current_number());
    }
    SIGMILL_RETURN_IF_ERROR(CheckPlain());
    SIGMILL_RETURN_IF_ERROR(editor_.Create(*pair, change_.object_id));
    return Done(true, 1);
  }

  absl::StatusOr<Changed> Rotate(const Key& key) {
    const KeyVersion* const staged = KeyEditor::Staged(key);
    if (change_.if_older_than) taken_ = Kind::kStage;
    if (const auto earlier = editor_.FindRequest()) return Done(true, *earlier);
    if (change_.must_be_enabled && key.marks.disabled) {
      return absl::FailedPreconditionError("key " + Quoted(change_.name) +
                                           " is disabled; enable it first");
    }
    if (change_.if_older_than) {
      const KeyVersion* const current = key.current();
      if (current == nullptr || !current->signs()) {
        return absl::FailedPreconditionError(
            "key " + Quoted(change_.name) +
            " does not sign, and a schedule must not undo that; enable it, or rotate it by hand");
      }
      // A schedule that cannot work should fail at once, and not months later.
      SIGMILL_RETURN_IF_ERROR(editor_.CurrentAlgorithm().status());
      if (current->created > absl::Now() + absl::Hours(24)) {
        return absl::FailedPreconditionError(
            "the current version of key " + Quoted(change_.name) +
            " is dated in the future; check the clock, or rotate it by hand");
      }
      if (IsYounger(*current, change_.if_older_than)) return Done(false, current->version);
      if (staged != nullptr) {
        if (!ActivateAfter() || IsYounger(*staged, ActivateAfter()))
          return Done(false, staged->version);
        taken_ = Kind::kActivate;
        SIGMILL_ASSIGN_OR_RETURN(const uint32_t version, editor_.Activate());
        return Done(true, version);
      }
    }
    SIGMILL_ASSIGN_OR_RETURN(const std::optional<Algorithm> current, editor_.CurrentAlgorithm());
    SIGMILL_ASSIGN_OR_RETURN(const auto pair, NewPair(current));
    SIGMILL_RETURN_IF_ERROR(CheckPlain());
    SIGMILL_ASSIGN_OR_RETURN(const uint32_t version, editor_.Rotate(*pair, taken_ == Kind::kStage));
    return Done(true, version);
  }

  // The request goes on record before the mark is removed, so it may be there for a staged version.
  absl::StatusOr<Changed> Activate(const Key& key) {
    const KeyVersion* const staged = KeyEditor::Staged(key);
    const std::optional<uint32_t> earlier = editor_.FindRequest();
    if (earlier && (staged == nullptr || staged->version != earlier)) return Done(true, *earlier);
    if (change_.if_older_than && (staged == nullptr || IsYounger(*staged, change_.if_older_than))) {
      return Done(false, staged != nullptr ? staged->version : key.current_number());
    }
    SIGMILL_ASSIGN_OR_RETURN(const uint32_t version, editor_.Activate());
    return Done(true, version);
  }

  const Change& change_;
  const ChangeOptions& options_;
  KeyEditor& editor_;
  Kind taken_ = change_.kind;
};

}  // namespace

absl::StatusOr<Changed> Apply(Change change, const std::filesystem::path& directory,
                              const ChangeOptions& options) {
  if (change.activate_after && (!change.if_older_than || change.kind == Kind::kActivate)) {
    return absl::InvalidArgumentError("the time until activation is for a schedule that stages");
  }
  if (change.object_id.size() > limits::kIdBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("an object's id may have ", limits::kIdBytes, " bytes at most"));
  }
  // First, so that a failure leaves no new directory behind.
  if (change.kind == Kind::kCreate && change.imported == nullptr) {
    SIGMILL_ASSIGN_OR_RETURN(change.imported,
                             Generate(change.algorithm.value_or(Algorithm::kMlDsa65)));
  }
  const bool create = options.create_directory && change.kind == Kind::kCreate;
  const bool marks_only = change.revokes() || change.kind == Kind::kEnable;
  SIGMILL_ASSIGN_OR_RETURN(
      KeyEditor editor,
      KeyEditor::Open(directory, change.name, marks_only ? Passphrase() : options.passphrase,
                      create, options.timeout));
  if (!change.request_id.empty()) {
    editor.SetRequest(Hex(Sha256(AsBytes(absl::StrCat(change.verb(), " ", change.request_id)))));
  }
  absl::StatusOr<Changed> outcome = Changer(change, options, editor).Run();
  if (!outcome.ok()) return editor.AsItStands(outcome.status());
  Changed& changed = *outcome;
  const absl::StatusOr<KeySummary> summary = editor.Summary();
  SIGMILL_RETURN_IF_ERROR(
      At(changed.made ? "the change is made" : "nothing is due", summary.status()));
  changed.key = *summary;
  for (const KeySummary::Version& version : changed.key.versions) {
    if (change.request_id.empty() || version.number != changed.version || !changed.made) continue;
    if (!change.algorithm || !version.algorithm || version.algorithm == change.algorithm) continue;
    return absl::AlreadyExistsError(absl::StrCat("this request id has already made version ",
                                                 version.number, ", of another parameter set"));
  }
  return outcome;
}

}  // namespace sigmill::keys
