#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "cli/commands/all.h"
#include "cli/files/input_file.h"
#include "cli/files/output_file.h"
#include "cli/flags/values.h"
#include "keys/formats/public_key_forms.h"
#include "server/audit/checker.h"

namespace sigmill::cli {
namespace {

using server::AuditChecker;

// One file of the log, with its next line.
struct LogPart {
  absl::Status Advance() {
    SIGMILL_ASSIGN_OR_RETURN(line, input.ReadLineThatIsNotBlank());
    return line ? line->fault : absl::OkStatus();
  }

  // Each line starts with its time.
  [[nodiscard]] std::pair<uint64_t, std::string> Order() const {
    const std::string text = line ? line->text : "";
    return {server::Link::Of(text).value_or(server::Link()).seq, text.substr(0, 64)};
  }

  Input input;
  std::optional<Input::Line> line = {};
};

class AuditVerifyCommand final : public Command {
 public:
  explicit AuditVerifyCommand(CLI::App& parent)
      : Command(parent, "verify", "Check that an audit log is whole",
                {"sigmill audit verify audit.jsonl* --public-key audit.pem"}) {
    AddText(app_, "files", files_, "FILE", "The log's files, in any order")->required();
    AddText(app_, "--public-key", public_files_, "FILE",
            "Of audit.key, in each version; may be repeated")
        ->allow_extra_args(false)
        ->required();
    CLI::Option* const live =
        app_.add_flag("--live", live_, "Its server runs, so the last seconds need no seal yet");
    app_.add_flag("--strict", strict_, "It must also reach from the first start to a stop")
        ->excludes(live);
  }

  absl::StatusOr<Exit> Run() override {
    SIGMILL_ASSIGN_OR_RETURN(const keys::PublicKeys keys, keys::LoadPublicKeys(public_files_));
    SIGMILL_ASSIGN_OR_RETURN(std::vector<LogPart> parts, OpenInOrder());
    SIGMILL_ASSIGN_OR_RETURN(server::Sealer sealer, server::Sealer::Start());
    std::array<size_t, 4> found = {};
    absl::Status printed;
    AuditChecker checker(sealer, keys, [&](const AuditChecker::Finding& finding) {
      constexpr std::array kWords = {"gap: ", "lost: ", "not checked: ", "FAILED: "};
      const auto kind = static_cast<size_t>(finding.kind);
      ++found[kind];
      printed.Update(Print(kWords[kind] + finding.text + "\n"));
    });
    for (LogPart& part : parts) {
      while (part.line) {
        checker.Add(part.line->text, part.input.place());
        SIGMILL_RETURN_IF_ERROR(part.Advance());
      }
      if (&part != &parts.back()) checker.EndFile();
    }
    checker.End(live_ ? std::optional(absl::Now()) : std::nullopt);

    const auto [gaps, losses, unchecked, failures] = found;
    const bool good =
        losses + unchecked + failures == 0 && checker.seals() > 0 && (gaps == 0 || !strict_);
    printed.Update(Print(absl::StrCat(
        !good      ? "NOT VERIFIED"
        : gaps > 0 ? "verified, but for the gaps above"
                   : "verified, and whole",
        ": ", checker.sealed_lines(), " lines are under ", checker.seals(), " good seals",
        checker.seals() > 0 ? "; the last is " : "", checker.last_seal(), "\n")));
    SIGMILL_RETURN_IF_ERROR(printed);
    return good ? Exit::kOk : Exit::kItemFailed;
  }

 private:
  [[nodiscard]] absl::StatusOr<std::vector<LogPart>> OpenInOrder() const {
    std::vector<LogPart> parts;
    for (const std::string& file : files_) {
      SIGMILL_ASSIGN_OR_RETURN(Input input, Input::Open(file));
      input.AllowChanges();
      LogPart& part = parts.emplace_back(std::move(input));
      SIGMILL_RETURN_IF_ERROR(part.Advance());
      for (const auto& [start, program] : {std::pair("\x1F\x8B", "zcat"),
                                           {"\xFD"
                                            "7zXZ",
                                            "xzcat"},
                                           {"BZh", "bzcat"},
                                           {"\x28\xB5\x2F\xFD", "zstdcat"}}) {
        if (!part.line || !part.line->text.starts_with(start)) continue;
        return absl::InvalidArgumentError(
            absl::StrCat(file, " is compressed; give it as <(", program, " FILE)"));
      }
    }
    std::ranges::sort(parts, {}, &LogPart::Order);
    const auto copy = std::ranges::adjacent_find(parts, [](const LogPart& a, const LogPart& b) {
      return a.line && b.line && a.line->text == b.line->text;
    });
    if (copy != parts.end()) {
      return absl::InvalidArgumentError(copy[0].input.name() + " and " + copy[1].input.name() +
                                        " start alike, so one is a copy; give only one");
    }
    return parts;
  }

  std::vector<std::string> files_;
  std::vector<std::string> public_files_;
  bool live_ = false;
  bool strict_ = false;
};

}  // namespace

std::unique_ptr<Command> NewAuditVerify(CLI::App& parent) {
  return std::make_unique<AuditVerifyCommand>(parent);
}

}  // namespace sigmill::cli
