#include <filesystem>
#include <map>

#include "absl/strings/str_cat.h"
#include "cli/batch_run.h"
#include "cli/records.h"
#include "cli/signer.h"

namespace sigmill::cli {
namespace {

// An entry with the signature that it claims to have.
struct Claim : Entry {
  SignatureRecord record;
  std::map<uint32_t, WideSeed> mu;  // of a large entry, by key version
  bool valid = false;
};

// Pairs entries with their signatures: a file with its .sig, and lines with records by position.
class Claims {
 public:
  Claims(const Arguments& arguments, Entries entries, std::optional<Input> records)
      : arguments_(arguments), entries_(std::move(entries)), records_(std::move(records)) {}

  absl::StatusOr<std::optional<Claim>> operator()() {
    SIGMILL_ASSIGN_OR_RETURN(std::optional<Entry> entry, entries_());
    std::optional<std::string> line;
    if (records_) {
      SIGMILL_ASSIGN_OR_RETURN(line, ReadJsonLine(*records_));
    }
    if (!entry && !line) return std::nullopt;

    Claim claim;
    const bool has_entry = entry.has_value();
    if (has_entry) static_cast<Entry&>(claim) = *std::move(entry);
    if (!records_) {
      if (claim.fault.ok()) claim.fault = ReadSignatureFile(claim);
    } else if (!line) {
      claim.fault.Update(absl::NotFoundError("there is no record for item " + claim.id));
    } else {
      claim.fault.Update(At(records_->place(), Match(*line, has_entry, claim)));
    }
    return claim;
  }

 private:
  absl::Status ReadSignatureFile(Claim& claim) const {
    std::error_code ignored;
    if (!arguments_.signatures && std::filesystem::is_other(claim.id + ".sig", ignored)) {
      return absl::InvalidArgumentError(claim.id + ".sig is not a file");  // a pipe would block
    }
    SIGMILL_ASSIGN_OR_RETURN(Input file,
                             Input::Open(arguments_.signatures.value_or(claim.id + ".sig")));
    SIGMILL_ASSIGN_OR_RETURN(claim.record.signature, file.Read(MlDsa87::kSignatureBytes + 1));
    return absl::OkStatus();
  }

  static absl::Status Match(const std::string& line, bool has_entry, Claim& claim) {
    const absl::Status parsed = ParseSignatureRecord(line, claim.record);
    if (!has_entry) {
      claim.id = claim.record.id.value_or("");
      return absl::InvalidArgumentError("the input has no item for this record");
    }
    SIGMILL_RETURN_IF_ERROR(parsed);
    if (claim.record.id == claim.id) return absl::OkStatus();
    return absl::InvalidArgumentError("its id is not that of item " + claim.id);
  }

  const Arguments& arguments_;
  Entries entries_;
  std::optional<Input> records_;
};

// --key-version, else the record's, else every version. A key from a file has no versions.
absl::StatusOr<std::vector<uint32_t>> VersionsToTry(const Arguments& arguments,
                                                    const Signer& signer, const Claim& claim) {
  const uint32_t named =
      arguments.key_version != 0 ? arguments.key_version : claim.record.key_version;
  if (named == 0 || arguments.key_name.empty()) return signer.versions();
  SIGMILL_RETURN_IF_ERROR(At("item " + claim.id, signer.CheckVersion(named)));
  return std::vector{named};
}

// A failure to read is the claim's fault; a failure to get a key ends the run.
absl::Status ReduceLarge(Signer& signer, const std::vector<uint32_t>& versions, Claim& claim) {
  std::vector<WideSeed> trs;
  for (const uint32_t version : versions) {
    SIGMILL_ASSIGN_OR_RETURN(const client::VersionedPublicKey key, signer.GetPublicKey(version));
    trs.push_back(HashPublicKey(key.key->bytes));
  }
  const auto mus = claim.ComputeMus(trs);
  claim.fault = mus.status();
  claim.unreadable = !mus.ok();
  for (size_t i = 0; mus.ok() && i < versions.size(); ++i) claim.mu[versions[i]] = (*mus)[i];
  return absl::OkStatus();
}

absl::Status VerifyUnder(Signer& signer, uint32_t version, std::vector<Claim*> claims) {
  std::erase_if(claims, [](const Claim* claim) { return claim->valid || !claim->fault.ok(); });
  std::vector<client::SignedMessage> items;
  for (const Claim* claim : claims) {
    items.push_back({claim->mu.empty() ? claim->message() : Message::Mu(claim->mu.at(version)),
                     AsBytes(claim->record.signature)});
  }
  SIGMILL_ASSIGN_OR_RETURN(const auto results, signer.Verify(version, items));
  for (size_t i = 0; i < claims.size(); ++i) {
    claims[i]->valid = results[i].value_or(false);
    claims[i]->fault = At("item " + claims[i]->id, results[i].status());
  }
  return absl::OkStatus();
}

absl::StatusOr<Tally> VerifyChunk(const Arguments& arguments, Signer& signer,
                                  std::vector<Claim> claims) {
  std::map<uint32_t, std::vector<Claim*>, std::greater<>> by_version;  // the newest first
  for (Claim& claim : claims) {
    const auto versions = VersionsToTry(arguments, signer, claim);
    claim.fault.Update(versions.status());
    if (!claim.fault.ok()) continue;
    if (claim.large()) SIGMILL_RETURN_IF_ERROR(ReduceLarge(signer, *versions, claim));
    for (const uint32_t version : *versions) by_version[version].push_back(&claim);
  }
  for (auto& [version, candidates] : by_version) {
    SIGMILL_RETURN_IF_ERROR(VerifyUnder(signer, version, std::move(candidates)));
  }

  Tally tally;
  for (const Claim& claim : claims) {
    tally.output += VerdictLine(claim.id, claim.valid, claim.fault);
    tally.Count(claim, claim.valid);
  }
  return tally;
}

absl::StatusOr<std::optional<Input>> OpenRecords(const Arguments& arguments) {
  if (arguments.files.empty()) {
    if (arguments.signatures) return Input::Open(*arguments.signatures);
    return absl::InvalidArgumentError("--lines and --jsonl need --signatures FILE");
  }
  if (arguments.signatures && !IsOneFile(arguments)) {
    return absl::InvalidArgumentError(
        "--signatures names one signature; several files use FILE.sig");
  }
  if (!arguments.signatures && std::ranges::count(arguments.files, "-") != 0) {
    return absl::InvalidArgumentError("standard input needs --signatures FILE");
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Exit> Verify(const Arguments& arguments) {
  SIGMILL_ASSIGN_OR_RETURN(Entries entries, OpenEntries(arguments));
  SIGMILL_ASSIGN_OR_RETURN(std::optional<Input> records, OpenRecords(arguments));
  SIGMILL_ASSIGN_OR_RETURN(const std::unique_ptr<Signer> signer, Signer::Open(arguments));
  SIGMILL_ASSIGN_OR_RETURN(Output output, Output::Open("-"));
  const Stopwatch stopwatch;
  const auto work = [&](std::vector<Claim> chunk) {
    return VerifyChunk(arguments, *signer, std::move(chunk));
  };
  SIGMILL_ASSIGN_OR_RETURN(
      const Tally total,
      RunInChunks<Claim>(Claims(arguments, std::move(entries), std::move(records)),
                         signer->chunk_items(), work, output));
  Say(absl::StrCat(total.good, " valid, ", total.bad, " invalid, ", signer->where(), " ",
                   stopwatch.Rate(total.good + total.bad)));
  return total.exit;
}

}  // namespace sigmill::cli
