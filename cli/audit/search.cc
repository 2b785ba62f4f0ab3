#include "cli/audit/search.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/audit/logs.h"
#include "cli/batch/records.h"
#include "cli/files/output_file.h"
#include "cli/terminal/log.h"
#include "keys/formats/dsse.h"
#include "keys/formats/signature_forms.h"
#include "server/audit/record.h"

namespace sigmill::cli {
namespace {

constexpr size_t kPrefixCharacters = server::kSignaturePrefixBytes / 3 * 4;

absl::StatusOr<std::string> AnySignature(std::string_view text) {
  if (auto jws = keys::ParseJws(text); jws.ok()) return std::move(jws->signature);
  const std::string_view json = Trimmed(WithoutBom(text));
  if (!json.starts_with('{') || !json.ends_with('}')) return keys::ParseSignature(text);
  const absl::StatusOr<JsonObject> object = JsonObject::Parse(json);
  if (!object.ok() && keys::AlgorithmOfSignature(text.size())) return std::string(text);
  SIGMILL_RETURN_IF_ERROR(object.status());
  const bool dsse = object->Find("payloadType") != nullptr;
  const bool wrapped = dsse || object->Find("jws") != nullptr;
  SignatureRecord record;
  SIGMILL_RETURN_IF_ERROR(ParseSignatureRecord(json, wrapped, record));
  if (!wrapped) return std::string(record.signature.view());
  SIGMILL_ASSIGN_OR_RETURN(keys::Jws parts,
                           dsse ? keys::ParseDsse(record.token) : keys::ParseJws(record.token));
  return std::move(parts.signature);
}

bool HasSigned(const JsonObject& members) {
  const JsonObject::Value* const count = members.Find("count");
  const JsonObject::Value* const failed = members.Find("failed");
  return members.Text("method").value_or("").find("Sign") != std::string_view::npos &&
         members.Text("outcome").value_or("") == "OK" && count != nullptr && failed != nullptr &&
         count->text != failed->text;
}

}  // namespace

void SignatureSearch::Want(const std::string& signature, const std::string& place) {
  const std::string prefix = Base64(AsBytes(signature).first(server::kSignaturePrefixBytes));
  if (by_prefix_.emplace(prefix, wanted_.size()).second) wanted_.push_back({place});
}

absl::Status SignatureSearch::AddFile(const std::string& path) {
  constexpr size_t kLargestSingle = 2 * Entry::kMaxJwsPayloadBytes;
  SIGMILL_ASSIGN_OR_RETURN(Input file, Input::Open(path));
  std::string start;
  SIGMILL_RETURN_IF_ERROR(file.ReadPast(kLargestSingle, start));
  const absl::StatusOr<std::string> single = AnySignature(start);
  if (single.ok() && start.size() <= kLargestSingle) {
    Want(*single, file.name());
    return absl::OkStatus();
  }
  file.PutBack(std::move(start));
  for (bool first = true;; first = false) {
    SIGMILL_ASSIGN_OR_RETURN(const std::optional<Input::Line> line, file.ReadLineThatIsNotBlank());
    if (!line)
      return first ? absl::InvalidArgumentError(file.name() + " is empty") : absl::OkStatus();
    SIGMILL_RETURN_IF_ERROR(line->fault);
    const absl::StatusOr<std::string> signature = AnySignature(line->text);
    if (!signature.ok() && first && !line->text.ends_with('}') && !single.ok())
      return At(file.name(), single.status());
    SIGMILL_RETURN_IF_ERROR(At(file.place(), signature.status()));
    Want(*signature, file.place());
  }
}

void SignatureSearch::OnFinding(const server::AuditChecker::Finding& finding) {
  incomplete_ = true;
  tampered_ |= finding.kind == server::AuditChecker::Finding::Kind::kTampering;
  Warn(FindingText(finding));
}

void SignatureSearch::OnLine(std::string_view line, const JsonObject& members,
                             const std::string& place) {
  const JsonObject::Value* const prefixes = members.Find("signature_prefixes");
  if (prefixes == nullptr) return void(calls_without_prefixes_ += HasSigned(members) ? 1 : 0);
  std::vector<size_t> found;
  const absl::string_view all = prefixes->text;
  for (size_t i = 0; i < all.size(); i += kPrefixCharacters) {
    const auto wanted = by_prefix_.find(all.substr(i, kPrefixCharacters));
    if (wanted != by_prefix_.end()) found.push_back(wanted->second);
  }
  if (found.empty()) return;
  unsealed_.push_back(
      {std::string(line), place, members.Find("withdrawn") != nullptr, std::move(found)});
}

void SignatureSearch::OnSettled(bool sealed) {
  for (const Match& match : std::exchange(unsealed_, {})) {
    if (!sealed) {
      for (const size_t i : match.wanted) wanted_[i].unsealed_at = match.place;
    } else if (printed_.insert(server::Link::Of(match.line).value_or(server::Link()).hash).second) {
      output_.Update(Print(match.line + "\n"));
      for (const size_t i : match.wanted) {
        wanted_[i].releases += match.withdrawn ? -1 : 1;
        wanted_[i].withdrawn |= match.withdrawn;
      }
    }
  }
}

absl::StatusOr<Exit> SignatureSearch::Finish() {
  SIGMILL_RETURN_IF_ERROR(output_);
  size_t unaccounted = 0;
  for (const Wanted& wanted : wanted_) {
    if (wanted.releases > 0) continue;
    ++unaccounted;
    Warn(absl::StrCat("NOT ACCOUNTED FOR: ", wanted.place,
                      !wanted.unsealed_at.empty()
                          ? "; " + wanted.unsealed_at + " has it, but no seal covers that line"
                      : wanted.withdrawn
                          ? "; the call that made it was withdrawn, so it was not released"
                          : ""));
  }
  if (unaccounted > 0 && calls_without_prefixes_ > 0) {
    Warn(absl::StrCat("signing calls that an older release has logged, without their signatures: ",
                      calls_without_prefixes_));
  }
  Say(absl::StrCat(wanted_.size() - unaccounted, " of ", wanted_.size(),
                   " signatures are accounted for",
                   tampered_     ? ", but the logs have been tampered with"
                   : incomplete_ ? "; the logs have gaps, as said above"
                                 : ""));
  return unaccounted == 0 && !tampered_ ? Exit::kOk : Exit::kItemFailed;
}

}  // namespace sigmill::cli
