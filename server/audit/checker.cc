#include "server/audit/checker.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/openssl.h"
#include "base/text.h"
#include "keys/formats/time.h"

namespace sigmill::server {
namespace {

using enum AuditChecker::Finding::Kind;

constexpr size_t kMostTornBytes = size_t{64} << 20;

// A server seals within seconds, so older lines have lost their seals.
constexpr absl::Duration kLongestUnsealed = absl::Seconds(30);

std::string MemberOf(const JsonObject& members, const std::string& name) {
  const JsonObject::Value* const value = members.Find(name);
  return value != nullptr ? value->text : "";
}

std::string NumberOf(const JsonObject& members, const std::string& name) {
  const JsonObject::Value* const value = members.Find(name);
  return value != nullptr && value->type == JsonObject::Value::Type::kInteger ? value->text : "?";
}

}  // namespace

void AuditChecker::LineRange::Add(const std::string& place) {
  if (lines++ == 0) first = place;
  last = place;
}

std::string AuditChecker::LineRange::Text() const {
  return lines == 1 ? "1 line (" + first + ")"
                    : absl::StrCat(lines, " lines (", first, " to ", last, ")");
}

AuditChecker::AuditChecker(Sealer& sealer, const keys::PublicKeys& keys, OnFinding on_finding)
    : sealer_(sealer), on_finding_(std::move(on_finding)) {
  for (const auto& key : keys) keys_[keys::Thumbprint(*key)] = key;
}

void AuditChecker::Add(std::string_view line, const std::string& place) {
  if (given_up_) return;
  const std::optional<Link> link = Link::Of(line);
  const uint64_t seq = link ? link->seq : 0;
  const absl::StatusOr<JsonObject> members = JsonObject::Parse(line);
  if (link && members.ok()) {
    AddCopy(*members, place);
    if (given_up_) return;
    if (members->Find("truncated") != nullptr) AddTruncation(*link, line, *members, place);
  }
  if (!break_) {
    if (!link || !members.ok()) return AddLoose(line, place);
    if (loose_.lines > 0 && MemberOf(*members, "torn") == Hex(Sha256(AsBytes(loose_text_)))) {
      TellTorn(kLost);
    }
    TakeAnchor(*link, *members, place);
    if (loose_.lines == 0 && last_->IsFollowedBy(line)) {
      Accept(line, *members, place);
      last_ = link;
      return;
    }
    break_ = loose_.lines > 0 ? Break{loose_.first} : Break{place, seq};
    if (loose_.lines == 0) return;
  }
  if (!break_->next_seq) break_->next_seq = seq;
  if (seq == last_->seq + 1 && break_->found_later.empty()) break_->found_later = place;
}

// It stands in for those of its lines that the end of the file before lacks.
void AuditChecker::AddCopy(const JsonObject& members, const std::string& place) {
  constexpr int kDeepest = 8;  // a copy has a copy only if the log was moved again at once
  const std::string copy = MemberOf(members, "copy");
  if (copy.empty() || !last_ || break_ || depth_ == kDeepest) return;
  ++depth_;
  const std::vector<std::string> lines = absl::StrSplit(copy, '\n');
  for (const std::string& line : lines) {
    if (Link::Of(line).value_or(Link()).seq > last_->seq) Add(line, "the copy at " + place);
  }
  --depth_;
}

// Nothing is lost if the lines up to this one were copied first, and that copy has been given.
void AuditChecker::AddTruncation(const Link& link, std::string_view line, const JsonObject& members,
                                 const std::string& place) {
  if (!break_ && loose_.lines == 0 && last_ && last_->IsFollowedBy(line)) return;
  TellUnsealed("before a truncation");
  on_finding_(
      {kLost, absl::StrCat("the log was truncated before ", place, ", which is record ", link.seq,
                           "; what was given before it ends at record ", last_ ? last_->seq : 0)});
  last_ = {link.seq - 1, MemberOf(members, "previous")};
  break_.reset();
  loose_ = {};
}

void AuditChecker::AddLoose(std::string_view line, const std::string& place) {
  if (loose_.lines == 0) loose_text_.clear();
  loose_.Add(place);
  if (loose_text_.size() < kMostTornBytes) loose_text_.append(line).push_back('\n');
}

// The first line that a server writes into a file says what it follows.
void AuditChecker::TakeAnchor(const Link& link, const JsonObject& members,
                              const std::string& place) {
  const Link previous = {link.seq - 1, MemberOf(members, "previous")};
  if (last_) {
    if (previous != Link() || loose_.lines > 0) return;
    TellUnsealed("before a new chain starts");
    on_finding_({kUnchecked,
                 place + " starts a new chain, so any number of lines may be missing before it"});
    running_ = false;
    last_ = previous;
  } else if (previous.hash.empty()) {
    last_ = Link();
  } else {
    TellUnchained();
    last_ = previous;
    if (previous.seq == 0) return;
    on_finding_(
        {kGap, absl::StrCat(place, " is record ", link.seq, "; the earlier ones were not given")});
  }
}

void AuditChecker::Accept(std::string_view line, const JsonObject& members,
                          const std::string& place) {
  const std::string event = MemberOf(members, "event");
  if (members.Find("chain_file_missing") != nullptr) {
    on_finding_(
        {kLost,
         "the server found no chain file at its start, so lines may be missing before " + place});
  }
  if (event == "seal") return CheckSeal(line, members, place);
  if (event == "resumed" && NumberOf(members, "lost_records") != "0") {
    on_finding_({kLost, absl::StrCat("the log could not be written before ", place,
                                     "; records lost: ", NumberOf(members, "lost_records"))});
  }
  running_ = true;
  unsealed_.Add(place);
  const std::optional<absl::Time> time = keys::TimeFromText(MemberOf(members, "time"));
  unsealed_from_ = std::min(unsealed_from_, time.value_or(absl::InfinitePast()));
  unsealed_to_ = std::max(unsealed_to_, time.value_or(absl::InfiniteFuture()));
}

void AuditChecker::CheckSeal(std::string_view line, const JsonObject& members,
                             const std::string& place) {
  const auto key = keys_.find(MemberOf(members, "kid"));
  if (key == keys_.end() || !sealer_.Holds(*key->second, *last_, line)) {
    given_up_ = true;
    unsealed_.Add(place);
    return on_finding_(
        {kTampering,
         key == keys_.end()
             ? absl::StrCat(
                   "the seal at ", place, " is by none of the given keys; it names version ",
                   NumberOf(members, "key_version"), " of key ", Quoted(MemberOf(members, "key")))
             : absl::StrCat("the seal at ", place, " does not hold: something was changed in the ",
                            unsealed_.Text(), ", and the chain made anew")});
  }
  // A server cannot know who has written the lines that it finds at its start.
  const std::string occasion = MemberOf(members, "occasion");
  if (occasion == "start" && running_) {
    on_finding_({kLost, "the server was killed, or lines were cut off, before " + place});
    TellUnsealed("before that restart");
  }
  stopped_ = occasion == "stop";
  running_ = !stopped_;
  sealed_lines_ += std::exchange(unsealed_, {}).lines + 1;
  unsealed_from_ = absl::InfiniteFuture();
  unsealed_to_ = absl::InfinitePast();
  ++seals_;
  last_seal_ =
      absl::StrCat("record ", NumberOf(members, "seq"), ", of ", Quoted(MemberOf(members, "time")));
}

void AuditChecker::TellUnchained() {
  if (loose_.lines == 0) return;
  on_finding_({kUnchecked, "unchained, as an older release writes them, and so not checked: " +
                               std::exchange(loose_, {}).Text()});
}

void AuditChecker::TellUnsealed(const std::string& why, Finding::Kind kind) {
  if (unsealed_.lines == 0) return;
  on_finding_({kind, "unsealed " + why + ": " + std::exchange(unsealed_, {}).Text()});
}

void AuditChecker::TellTorn(Finding::Kind kind) {
  on_finding_({kind, "a write was cut short, and has left " + std::exchange(loose_, {}).Text()});
}

// Only the start of a line can be what a write has left.
bool AuditChecker::EndsInPartOfALine() const {
  return !given_up_ && !break_ && last_ && loose_.lines == 1 && loose_text_.starts_with('{') &&
         !Link::Of(Trimmed(loose_text_)) && !JsonObject::Parse(loose_text_).ok();
}

void AuditChecker::EndFile() {
  if (EndsInPartOfALine()) TellTorn(kLost);
}

void AuditChecker::End(std::optional<absl::Time> now) {
  const bool fresh = now && !stopped_ && unsealed_from_ >= *now - kLongestUnsealed &&
                     unsealed_to_ <= *now + kLongestUnsealed;
  if (EndsInPartOfALine()) TellTorn(fresh ? kGap : kLost);
  if (given_up_) return;
  if (!last_) return TellUnchained();
  if (!break_ && loose_.lines > 0) break_ = {loose_.first};
  if (break_) return on_finding_({kTampering, Explain(*break_)});
  if (running_ && !stopped_) {
    on_finding_({kGap,
                 "no stop is on record: the server still runs, or was killed, or the log goes on "
                 "elsewhere"});
  }
  TellUnsealed(stopped_ ? "after the server had stopped"
               : fresh  ? "so far"
               : now    ? "at the end, and not of the last 30 seconds"
                        : "at the end, which --live allows while the server runs",
               fresh ? kGap : kUnchecked);
}

std::string AuditChecker::Explain(const Break& fault) const {
  const uint64_t due = last_->seq + 1;
  const std::string& place = fault.place;
  if (!fault.found_later.empty()) {
    return fault.seq <= due
               ? place + " was added"
               : absl::StrCat(place, " is out of order: it is record ", fault.seq, ", and record ",
                              due, " comes only at ", fault.found_later);
  }
  if (fault.seq == due || fault.next_seq == due + 1) return place + " was changed";
  if (fault.seq < due) return place + (fault.seq == 0 ? " was changed or added" : " was added");
  return absl::StrCat(fault.seq == due + 1 ? "a line" : "a file was left out, or a run of lines",
                      " was removed before ", place, ": it is record ", fault.seq,
                      ", where record ", due, " is due");
}

}  // namespace sigmill::server
