#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "cli/audit/logs.h"
#include "cli/audit/search.h"
#include "cli/commands/all.h"
#include "cli/files/output_file.h"
#include "cli/flags/values.h"

namespace sigmill::cli {
namespace {

using server::AuditChecker;

class AuditCommand : public Command {
 protected:
  AuditCommand(CLI::App& parent, const char* name, const char* summary, const char* example)
      : Command(parent, name, summary, {example}) {
    AddText(app_, "files", files_, "FILE", "The logs' files, in any order; they may be compressed")
        ->required();
    AddText(app_, "--public-key", public_files_, "FILE",
            "Of audit.key, in each version; may be repeated")
        ->allow_extra_args(false)
        ->required();
  }

  std::vector<std::string> files_;
  std::vector<std::string> public_files_;
};

class AuditVerifyCommand final : public AuditCommand, private AuditChecker::Observer {
 public:
  explicit AuditVerifyCommand(CLI::App& parent)
      : AuditCommand(parent, "verify", "Check that audit logs are whole",
                     "sigmill audit verify audit.jsonl* --public-key audit.pem") {
    CLI::Option* const live =
        app_.add_flag("--live", live_, "Its server runs, so the last seconds need no seal yet");
    app_.add_flag("--strict", strict_, "It must also reach from the first start to a stop")
        ->excludes(live);
  }

  absl::StatusOr<Exit> Run() override {
    SIGMILL_ASSIGN_OR_RETURN(
        const std::vector<CheckedLog> logs,
        CheckLogs(files_, public_files_, live_ ? std::optional(absl::Now()) : std::nullopt, *this));
    CheckedLog all = logs.size() == 1 ? logs[0] : CheckedLog();
    for (const CheckedLog& log : logs) {
      faulty_ |= log.seals == 0;
      if (logs.size() == 1) break;
      printed_.Update(Print("up to " + log.last_file + ": " + Coverage(log)));
      all.sealed_lines += log.sealed_lines;
      all.seals += log.seals;
    }
    const bool good = !faulty_ && !logs.empty() && !(gaps_ && strict_);
    printed_.Update(Print((!good   ? "NOT VERIFIED: "
                           : gaps_ ? "verified, but for the gaps above: "
                                   : "verified, and whole: ") +
                          Coverage(all)));
    SIGMILL_RETURN_IF_ERROR(printed_);
    return good ? Exit::kOk : Exit::kItemFailed;
  }

 private:
  static std::string Coverage(const CheckedLog& log) {
    return absl::StrCat(log.sealed_lines, " lines are under ", log.seals, " good seals",
                        log.last_seal.empty() ? "" : "; the last is ", log.last_seal, "\n");
  }

  void OnFinding(const AuditChecker::Finding& finding) override {
    (finding.kind == AuditChecker::Finding::Kind::kGap ? gaps_ : faulty_) = true;
    printed_.Update(Print(FindingText(finding) + "\n"));
  }

  bool live_ = false;
  bool strict_ = false;
  bool gaps_ = false;
  bool faulty_ = false;
  absl::Status printed_;
};

class AuditFindCommand final : public AuditCommand {
 public:
  explicit AuditFindCommand(CLI::App& parent)
      : AuditCommand(
            parent, "find", "Print the calls that have made some signatures",
            "sigmill audit find audit.jsonl* --signature app.tar.sig --public-key audit.pem") {
    AddText(app_, "--signature", signature_files_, "FILE",
            "Each with one signature, token or record, or one on each line")
        ->required();
  }

  absl::StatusOr<Exit> Run() override {
    SignatureSearch search;
    for (const std::string& file : signature_files_) SIGMILL_RETURN_IF_ERROR(search.AddFile(file));
    SIGMILL_RETURN_IF_ERROR(CheckLogs(files_, public_files_, absl::Now(), search).status());
    return search.Finish();
  }

 private:
  std::vector<std::string> signature_files_;
};

}  // namespace

std::unique_ptr<Command> NewAuditVerify(CLI::App& parent) {
  return std::make_unique<AuditVerifyCommand>(parent);
}

std::unique_ptr<Command> NewAuditFind(CLI::App& parent) {
  return std::make_unique<AuditFindCommand>(parent);
}

}  // namespace sigmill::cli
