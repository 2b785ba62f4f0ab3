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

constexpr int kDeepestCopy = 8;  // a copy has a copy only if the log was moved again at once
constexpr char kNewChain[] = " starts a new chain, so any number of lines may be missing before it";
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

bool Continues(const Link& last, std::string_view line, int depth) {
  const absl::StatusOr<JsonObject> members = JsonObject::Parse(line);
  if (!members.ok() || !Link::Of(line) || depth > kDeepestCopy) return false;
  if (MemberOf(*members, "previous") == last.hash || last.IsFollowedBy(line)) return true;
  const std::vector<std::string> copy =
      absl::StrSplit(MemberOf(*members, "copy"), '\n', absl::SkipEmpty());
  return std::ranges::any_of(copy,
                             [&](const auto& each) { return Continues(last, each, depth + 1); });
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

AuditChecker::AuditChecker(Sealer& sealer, const keys::PublicKeys& keys, Observer& observer)
    : sealer_(sealer), observer_(observer) {
  for (const auto& key : keys) keys_[keys::Thumbprint(*key)] = key;
}

bool AuditChecker::IsContinuedBy(std::string_view line) const {
  return last_ && Continues(*last_, line, 0);
}

std::optional<AuditChecker::Finding> AuditChecker::GapBefore(const AuditChecker& later) const {
  if (!last_ || given_up_ || break_ || seals_ == 0 || last_sealed_at_ > later.first_sealed_at_)
    return std::nullopt;
  const std::string& place = later.first_place_;
  if (later.first_seq_ == 1) return Finding{kUnchecked, place + kNewChain};
  if (later.first_seq_ <= sealed_seq_) return std::nullopt;
  if (later.first_seq_ <= last_->seq + 1) {
    return Finding{kTampering,
                   place + " does not follow the file before it, so one of them was changed"};
  }
  return Finding{
      kHole, absl::StrCat("a file was left out, or lines were removed, before ", place,
                          ": it is record ", later.first_seq_, ", where record ", last_->seq + 1,
                          " is due. If it is another replica's, check it apart")};
}

void AuditChecker::Add(std::string_view line, const std::string& place) {
  if (given_up_) return;
  const std::optional<Link> link = Link::Of(line);
  const uint64_t seq = link ? link->seq : 0;
  const absl::StatusOr<JsonObject> members = JsonObject::Parse(line);
  if (link && members.ok()) {
    if (first_seq_ == 0) std::tie(first_seq_, first_place_) = std::pair(seq, place);
    AddCopy(*members, place);
    if (given_up_) return;
    if (members->Find("truncated") != nullptr) AddTruncation(*link, line, *members, place);
  }
  if (!break_) {
    if (!link || !members.ok()) return AddLoose(line, place);
    if (loose_.lines > 0 && MemberOf(*members, "torn") == Hex(Sha256(AsBytes(loose_text_)))) {
      TellTorn(kLost);
    }
    if (TakeAnchor(*link, *members, place)) return;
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
  const std::string copy = MemberOf(members, "copy");
  if (copy.empty() || !last_ || break_ || depth_ == kDeepestCopy) return;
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
  Tell(kLost,
       absl::StrCat(
           "the log was truncated before ", place, ", which is record ", link.seq,
           last_ ? absl::StrCat("; what was given before it ends at record ", last_->seq) : ""));
  last_ = {link.seq - 1, MemberOf(members, "previous")};
  break_.reset();
  loose_ = {};
}

void AuditChecker::AddLoose(std::string_view line, const std::string& place) {
  if (loose_.lines == 0) loose_text_.clear();
  loose_.Add(place);
  if (loose_text_.size() < kMostTornBytes) loose_text_.append(line).push_back('\n');
}

// The first line that a server writes into a file says what it follows. That of an excerpt does
// not, so it cannot be checked, and is itself the anchor. Returns whether it is.
bool AuditChecker::TakeAnchor(const Link& link, const JsonObject& members,
                              const std::string& place) {
  const Link previous = {link.seq - 1, MemberOf(members, "previous")};
  if (last_) {
    if (previous != Link() || loose_.lines > 0) return false;
    TellUnsealed("before a new chain starts");
    Tell(kUnchecked, place + kNewChain);
    running_ = false;
    last_ = previous;
    return false;
  }
  if (previous.hash.empty() && link.seq == 1) {
    last_ = Link();
    return false;
  }
  TellUnchained();
  const bool excerpt = previous.hash.empty();
  last_ = excerpt ? link : previous;
  if (link.seq > 1) {
    Tell(kGap, absl::StrCat(place, " is record ", link.seq, "; the earlier ones were not given",
                            excerpt ? ", so the check starts after it" : ""));
  }
  return excerpt;
}

void AuditChecker::Accept(std::string_view line, const JsonObject& members,
                          const std::string& place) {
  const std::string event = MemberOf(members, "event");
  if (members.Find("chain_file_missing") != nullptr) {
    Tell(kLost,
         "the server found no chain file at its start, so lines may be missing before " + place);
  }
  if (event == "seal") return CheckSeal(line, members, place);
  if (event == "resumed" && NumberOf(members, "lost_records") != "0") {
    Tell(kLost, absl::StrCat("the log could not be written before ", place,
                             "; records lost: ", NumberOf(members, "lost_records")));
  }
  observer_.OnLine(line, members, place);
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
    return Tell(kTampering, key == keys_.end()
                                ? absl::StrCat("the seal at ", place,
                                               " is by none of the given keys; it names version ",
                                               NumberOf(members, "key_version"), " of key ",
                                               Quoted(MemberOf(members, "key")))
                                : absl::StrCat("the seal at ", place,
                                               " does not hold: something was changed in the ",
                                               unsealed_.Text(), ", and the chain made anew"));
  }
  // A server cannot know who has written the lines that it finds at its start.
  const std::string occasion = MemberOf(members, "occasion");
  if (occasion == "start" && running_) {
    Tell(kLost, "the server was killed, or lines were cut off, before " + place);
    TellUnsealed("before that restart");
  }
  stopped_ = occasion == "stop";
  running_ = !stopped_;
  sealed_lines_ += std::exchange(unsealed_, {}).lines + 1;
  unsealed_from_ = absl::InfiniteFuture();
  unsealed_to_ = absl::InfinitePast();
  observer_.OnSettled(true);
  sealed_seq_ = last_->seq + 1;
  last_sealed_at_ = keys::TimeFromText(MemberOf(members, "time")).value_or(last_sealed_at_);
  if (++seals_ == 1) first_sealed_at_ = last_sealed_at_;
  last_seal_ =
      absl::StrCat("record ", NumberOf(members, "seq"), ", of ", Quoted(MemberOf(members, "time")));
}

void AuditChecker::TellUnchained() {
  if (loose_.lines == 0) return;
  Tell(kUnchecked, "unchained, as an older release writes them, and so not checked: " +
                       std::exchange(loose_, {}).Text());
}

void AuditChecker::TellUnsealed(const std::string& why, Finding::Kind kind) {
  observer_.OnSettled(false);
  if (unsealed_.lines == 0) return;
  Tell(kind, "unsealed " + why + ": " + std::exchange(unsealed_, {}).Text());
}

void AuditChecker::TellTorn(Finding::Kind kind) {
  Tell(kind, "a write was cut short, and has left " + std::exchange(loose_, {}).Text());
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
  observer_.OnSettled(false);
  if (given_up_) return;
  if (!last_) return TellUnchained();
  if (!break_ && loose_.lines > 0) break_ = {loose_.first};
  if (break_) return Tell(kTampering, Explain(*break_));
  if (running_ && !stopped_) {
    Tell(kGap,
         "no stop is on record: the server still runs, or was killed, or the log goes on "
         "elsewhere");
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
