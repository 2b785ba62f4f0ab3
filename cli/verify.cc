#include <filesystem>
#include <map>

#include "absl/strings/str_cat.h"
#include "cli/batch_run.h"
#include "cli/records.h"
#include "cli/signer.h"
#include "keys/jws.h"

namespace sigmill::cli {
namespace {

// Whether the input's lines are tokens, with no message to compare their payloads with.
bool LinesAreTokens(const Arguments& arguments) {
  return arguments.jws && arguments.files.empty() && !arguments.signatures;
}

// Pairs entries with their signatures: a file with its own, and lines with records by position.
class Claims {
 public:
  Claims(const Arguments& arguments, const Entries& entries, std::optional<Input> records)
      : arguments_(arguments), entries_(entries), records_(std::move(records)) {}

  absl::StatusOr<std::optional<Claim>> operator()() {
    SIGMILL_ASSIGN_OR_RETURN(std::optional<Entry> entry, entries_.next());
    std::optional<Input::Line> line;
    if (records_) {
      SIGMILL_ASSIGN_OR_RETURN(line, records_->ReadLineThatIsNotBlank());
    }
    if (!entry && !line) return std::nullopt;

    const bool has_entry = entry.has_value();
    Claim claim = {has_entry ? *std::move(entry) : Entry(), {}};
    const bool is_token = LinesAreTokens(arguments_) ||
                          (arguments_.jws && !arguments_.signatures && claim.id.ends_with(".jws"));
    if (arguments_.jws) claim.PrepareAsJwsPayload(is_token);
    if (is_token) {
      claim.Fail(ParseSignatureRecord(claim.payload, true, claim.record));
      claim.id = claim.record.id.value_or(claim.id);
    } else if (!records_) {
      if (claim.fault.ok()) claim.fault = ReadOwnSignature(claim);
      claim.unreadable = claim.unreadable || (arguments_.signatures && !claim.fault.ok());
    } else if (!line) {
      claim.Fail(absl::NotFoundError("there is no record for it"));
    } else if (const absl::Status paired = Match(*line, has_entry, claim); !paired.ok()) {
      claim.fault.Update(At(records_->place(), paired));
    }
    if (arguments_.jws && claim.fault.ok()) claim.Fail(OpenToken(claim, !is_token));
    return claim;
  }

 private:
  absl::Status ReadOwnSignature(Claim& claim) const {
    const std::string path = arguments_.signatures.value_or(claim.id + SignatureSuffix(arguments_));
    std::error_code ignored;
    if (!arguments_.signatures && std::filesystem::is_other(path, ignored)) {
      return absl::InvalidArgumentError(path + " is not a file");  // a pipe would block
    }
    return ReadSignatureFile(path, arguments_.jws, claim.record);
  }

  absl::Status Match(const Input::Line& line, bool has_entry, Claim& claim) const {
    const absl::Status parsed = ParseSignatureRecord(line.text, arguments_.jws, claim.record);
    if (!has_entry) {
      claim.id = claim.record.id.value_or("");
      return absl::InvalidArgumentError("the input has no item for this record");
    }
    if (!line.fault.ok()) return absl::InvalidArgumentError("it is too long to be a record");
    SIGMILL_RETURN_IF_ERROR(parsed);
    if (claim.record.id == claim.id || (arguments_.jws && !claim.record.id)) {
      return absl::OkStatus();
    }
    return absl::InvalidArgumentError("its id is not that of item " + claim.id);
  }

  // Makes the claim one about the token's signing input.
  static absl::Status OpenToken(Claim& claim, bool has_message) {
    SIGMILL_ASSIGN_OR_RETURN(keys::Jws jws, keys::ParseJws(claim.record.token));
    if (has_message && jws.payload != claim.payload) {
      return absl::InvalidArgumentError("the token's payload is not this message");
    }
    claim.payload = std::move(jws.signing_input);
    claim.record.signature = std::move(jws.signature);
    return absl::OkStatus();
  }

  const Arguments& arguments_;
  const Entries& entries_;
  std::optional<Input> records_;
};

class VerifyingChunk {
 public:
  VerifyingChunk(const Arguments& arguments, Signer& signer, Progress& progress,
                 std::vector<Claim> claims)
      : arguments_(arguments), signer_(signer), progress_(progress) {
    for (Claim& claim : claims) items_.push_back({std::move(claim)});
  }

  absl::StatusOr<Tally> Verify() {
    std::map<uint32_t, std::vector<Item*>, std::greater<>> by_version;  // the newest first
    for (Item& item : items_) {
      if (arguments_.prehash != nullptr) item.ReplaceWithDigest(*arguments_.prehash, progress_);
      const auto versions = VersionsToTry(item);
      item.Fail(versions.status());
      if (!item.fault.ok()) continue;
      const absl::Status reduced = item.large() ? ReduceLarge(*versions, item) : absl::OkStatus();
      if (!absl::IsPermissionDenied(reduced)) SIGMILL_RETURN_IF_ERROR(reduced);
      item.Fail(reduced);
      for (const uint32_t version : *versions) by_version[version].push_back(&item);
    }
    for (auto& [version, candidates] : by_version) {
      SIGMILL_RETURN_IF_ERROR(VerifyUnder(version, std::move(candidates)));
    }
    Tally tally;
    for (const Item& item : items_) {
      AddVerdictLine(tally.output, item.id, item.valid, item.fault);
      tally.Count(item, item.valid);
    }
    return tally;
  }

 private:
  struct Item : Claim {
    std::map<uint32_t, WideSeed> mu = {};  // of a large entry, by key version
    bool valid = false;
  };

  // --key-version, else the record's, else every enabled one. A key from a file has no versions.
  [[nodiscard]] absl::StatusOr<std::vector<uint32_t>> VersionsToTry(const Item& item) const {
    const uint32_t named =
        arguments_.key_version != 0 ? arguments_.key_version : item.record.key_version;
    if (named == 0 || arguments_.key_name.empty()) return signer_.versions().enabled;
    SIGMILL_RETURN_IF_ERROR(signer_.CheckVersion(named));
    return std::vector{named};
  }

  absl::Status ReduceLarge(const std::vector<uint32_t>& versions, Item& item) {
    std::vector<WideSeed> trs;
    for (const uint32_t version : versions) {
      const absl::StatusOr<client::VersionedPublicKey> key = signer_.GetPublicKey(version);
      SIGMILL_RETURN_IF_ERROR(At("it is over 1 MiB, so it goes as mu", key.status()));
      trs.push_back(HashPublicKey(key->key->bytes));
    }
    const std::vector<WideSeed> mus = item.ComputeMus(trs, progress_);
    for (size_t i = 0; i < versions.size(); ++i) item.mu[versions[i]] = mus[i];
    return absl::OkStatus();
  }

  absl::Status VerifyUnder(uint32_t version, std::vector<Item*> items) {
    std::erase_if(items, [](const Item* item) { return item->valid || !item->fault.ok(); });
    std::vector<client::SignedMessage> claims;
    for (const Item* item : items) {
      claims.push_back({item->mu.empty() ? item->message() : Message::Mu(item->mu.at(version)),
                        AsBytes(item->record.signature)});
    }
    SIGMILL_ASSIGN_OR_RETURN(const auto results, signer_.Verify(version, claims));
    for (size_t i = 0; i < items.size(); ++i) {
      items[i]->valid = results[i].value_or(false);
      items[i]->Fail(results[i].status());
    }
    return absl::OkStatus();
  }

  const Arguments& arguments_;
  Signer& signer_;
  Progress& progress_;
  std::vector<Item> items_;
};

absl::StatusOr<std::optional<Input>> OpenRecords(const Arguments& arguments) {
  if (LinesAreTokens(arguments)) return std::nullopt;
  if (arguments.files.empty()) {
    if (arguments.signatures) return Input::Open(*arguments.signatures);
    return absl::InvalidArgumentError("--lines and --jsonl need --signatures FILE");
  }
  if (arguments.signatures && !IsOneFile(arguments)) {
    return absl::InvalidArgumentError(
        "--signatures names one signature; several files each have their own");
  }
  if (!arguments.signatures && std::ranges::count(arguments.files, "-") != 0) {
    return absl::InvalidArgumentError("standard input needs --signatures FILE");
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Exit> Verify(const Arguments& arguments) {
  SIGMILL_ASSIGN_OR_RETURN(const Entries entries,
                           OpenEntries(arguments, LinesAreTokens(arguments)));
  SIGMILL_ASSIGN_OR_RETURN(std::optional<Input> records, OpenRecords(arguments));
  SIGMILL_ASSIGN_OR_RETURN(const std::unique_ptr<Signer> signer, Signer::Open(arguments));
  SIGMILL_ASSIGN_OR_RETURN(Output output, Output::Open("-"));
  Progress progress(entries.measure);
  const auto work = [&](std::vector<Claim> chunk) {
    return VerifyingChunk(arguments, *signer, progress, std::move(chunk)).Verify();
  };
  SIGMILL_ASSIGN_OR_RETURN(const Tally total,
                           RunInChunks(Claims(arguments, entries, std::move(records)),
                                       signer->chunk_items(), work, output, progress));
  Say(absl::StrCat(total.good, " valid, ", total.bad, " invalid, ", signer->where(), " ",
                   progress.Rate(total.good + total.bad)));
  // An empty folder, as after a download that failed, must not pass for one that is signed.
  const bool nothing = total.good + total.bad == 0 && !arguments.signatures;
  return nothing ? Exit::kItemFailed : total.exit;
}

}  // namespace sigmill::cli
