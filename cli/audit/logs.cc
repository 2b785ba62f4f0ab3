#include "cli/audit/logs.h"

#include <algorithm>
#include <list>

#include "base/status.h"
#include "cli/files/input_file.h"
#include "keys/formats/public_key_forms.h"

namespace sigmill::cli {
namespace {

using server::AuditChecker;

// One file of a log. It stays open, since it may be renamed meanwhile.
struct Part {
  absl::StatusOr<std::optional<std::string>> Next() {
    SIGMILL_ASSIGN_OR_RETURN(std::optional<Input::Line> line, input.ReadLineThatIsNotBlank());
    if (!line) return std::nullopt;
    SIGMILL_RETURN_IF_ERROR(line->fault);
    return std::move(line->text);
  }

  absl::Status AddTo(AuditChecker& checker) {
    if (input.line_number() != 0) checker.Add(first, input.place());
    while (true) {
      SIGMILL_ASSIGN_OR_RETURN(const std::optional<std::string> line, Next());
      if (!line) return absl::OkStatus();
      checker.Add(*line, input.place());
    }
  }

  Input input;
  std::string first = {};  // line, which starts with its time
  uint64_t seq = 0;
};

absl::StatusOr<std::list<Part>> OpenInOrder(const std::vector<std::string>& files) {
  std::list<Part> parts;
  for (const std::string& file : files) {
    SIGMILL_ASSIGN_OR_RETURN(Input input, Input::Open(file));
    input.AllowChanges();
    input.AllowCompression();
    Part part = {std::move(input)};
    SIGMILL_ASSIGN_OR_RETURN(const std::optional<std::string> first, part.Next());
    if (!first) continue;
    part.first = *first;
    part.seq = server::Link::Of(*first).value_or(server::Link()).seq;
    // A decompressor may take many megabytes.
    if (file != "-" && part.input.size()) SIGMILL_RETURN_IF_ERROR(part.input.Rewind());
    parts.push_back(std::move(part));
  }
  parts.sort([](const Part& a, const Part& b) {
    return std::tie(a.seq, a.first) < std::tie(b.seq, b.first);
  });
  const auto copy = std::ranges::adjacent_find(parts, {}, &Part::first);
  if (copy == parts.end()) return parts;
  return absl::InvalidArgumentError(copy->input.name() + " and " + std::next(copy)->input.name() +
                                    " start alike, so one is a copy; give only one");
}

struct Chain {
  AuditChecker checker;
  std::string first_file;
  std::string last_file = {};
};

// Every replica's chain starts anew. So that is amiss only after a file whose name shows it to be
// the same log, rotated.
void TellGapBefore(const Chain& later, const std::list<Chain>& all,
                   AuditChecker::Observer& observer) {
  for (auto each = all.rbegin(); each != all.rend(); ++each) {
    if (&*each == &later) continue;
    if (later.checker.first_seq() == 1 && !each->last_file.starts_with(later.first_file)) continue;
    if (const auto gap = each->checker.GapBefore(later.checker)) return observer.OnFinding(*gap);
  }
}

}  // namespace

absl::StatusOr<std::vector<CheckedLog>> CheckLogs(const std::vector<std::string>& files,
                                                  const std::vector<std::string>& public_key_files,
                                                  std::optional<absl::Time> now,
                                                  AuditChecker::Observer& observer) {
  SIGMILL_ASSIGN_OR_RETURN(const keys::PublicKeys keys, keys::LoadPublicKeys(public_key_files));
  SIGMILL_ASSIGN_OR_RETURN(std::list<Part> parts, OpenInOrder(files));
  SIGMILL_ASSIGN_OR_RETURN(server::Sealer sealer, server::Sealer::Start());
  std::list<Chain> chains;
  while (!parts.empty()) {
    Chain& chain =
        chains.emplace_back(AuditChecker(sealer, keys, observer), parts.front().input.name());
    for (auto part = parts.begin(); part != parts.end();) {
      SIGMILL_RETURN_IF_ERROR(part->AddTo(chain.checker));
      chain.last_file = part->input.name();
      parts.erase(part);
      part = std::ranges::find_if(
          parts, [&](const Part& next) { return chain.checker.IsContinuedBy(next.first); });
      if (part != parts.end()) chain.checker.EndFile();
    }
    chain.checker.End(now);
  }
  std::vector<CheckedLog> logs;
  for (const Chain& chain : chains) {
    TellGapBefore(chain, chains, observer);
    logs.push_back({chain.last_file, chain.checker.sealed_lines(), chain.checker.seals(),
                    chain.checker.last_seal()});
  }
  return logs;
}

std::string FindingText(const AuditChecker::Finding& finding) {
  constexpr std::array kWords = {"gap: ", "gap: ", "lost: ", "not checked: ", "FAILED: "};
  return kWords[static_cast<size_t>(finding.kind)] + finding.text;
}

}  // namespace sigmill::cli
