#include "cli/batch/verify_run.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "cli/batch/records.h"
#include "client/any_size.h"
#include "keys/formats/dsse.h"
#include "keys/formats/signature_forms.h"

namespace sigmill::cli {
namespace {

absl::Status ReadSignatureOf(const VerifyRun& run, Item& item) {
  const std::string path = run.signatures.value_or(item.signature_file);
  std::error_code ignored;
  if (!run.signatures && std::filesystem::is_other(path, ignored)) {
    return absl::InvalidArgumentError(path + " is not a file");  // a pipe would block
  }
  absl::Status read = ReadSignatureFile(path, run.source.enveloped(), item.record);
  if (!absl::IsNotFound(read) || run.signatures) return read;
  return absl::NotFoundError(absl::StrCat(
      read.message(), run.source.enveloped()      ? "; a file of tokens takes --lines"
                      : item.id.ends_with(".sig") ? "; name the file, and not its signature"
                                                  : ""));
}

bool IsTokenFile(const VerifyRun& run, const std::string& path) {
  return run.source.enveloped() && !run.signatures && run.source.walk.signature_directory.empty() &&
         path.ends_with(run.source.walk.suffix);
}

// Gives each entry its signature: a file its own, and a line its record.
class ItemReader {
 public:
  ItemReader(const VerifyRun& run, const Entries& entries, std::optional<Pairing> records)
      : run_(run), entries_(entries), records_(std::move(records)) {}

  absl::StatusOr<std::optional<Item>> Next() {
    SIGMILL_ASSIGN_OR_RETURN(std::optional<Entry> entry, entries_.next());
    if (!entry && records_) return records_->NextLeftOver();
    if (!entry) return std::nullopt;
    Item item = {*std::move(entry), {}};
    if (loads_early()) entries_.load(item);
    if (records_) SIGMILL_RETURN_IF_ERROR(records_->Fetch(item));
    return item;
  }

  // On any thread.
  void Load(Item& item) const {
    const bool left_over = records_ && item.line == 0;
    if (!loads_early() && !left_over) entries_.load(item);
    const bool is_token = run_.lines_are_tokens() || IsTokenFile(run_, item.id);
    if (run_.source.enveloped()) item.PrepareAsJwsPayload(is_token);
    if (records_) {
      records_->Parse(item);
    } else if (is_token) {
      item.Fail(ParseLoneToken(item.payload, item.record));
      item.id = item.record.id.value_or(item.id);
    } else if (item.fault.ok()) {
      run_.ReadOwnSignature(item);
    }
    if (run_.source.enveloped() && item.fault.ok()) item.Fail(OpenToken(item, !is_token));
  }

 private:
  // Its id is needed to find its record.
  [[nodiscard]] bool loads_early() const { return records_ && records_->by_id(); }

  // Makes the item one about the token's signing input.
  absl::Status OpenToken(Item& item, bool has_message) const {
    SIGMILL_ASSIGN_OR_RETURN(
        keys::Jws jws, (run_.source.dsse ? keys::ParseDsse : keys::ParseJws)(item.record.token));
    if (run_.source.payload_type.value_or(jws.payload_type) != jws.payload_type) {
      return absl::InvalidArgumentError("the envelope's payload is of type " +
                                        Quoted(jws.payload_type));
    }
    if (has_message && jws.payload != item.payload) {
      return absl::InvalidArgumentError("the token's payload is not this message");
    }
    if (run_.check_claims) {
      item.token_claims = run_.token_rules.CheckAll(jws.payload, absl::Now());
    } else if (run_.source.jws && !run_.signature_only) {
      item.token_claims = run_.token_rules.CheckTimes(jws.payload, absl::Now());
    }
    item.kid = std::move(jws.kid);
    item.payload = std::move(jws.signing_input);
    item.record.signature = SharedBytes(std::move(jws.signature));
    return absl::OkStatus();
  }

  const VerifyRun& run_;
  const Entries& entries_;
  std::optional<Pairing> records_;
};

// --key-version, else the record's, else every enabled one. A key from a file has no versions.
absl::StatusOr<std::vector<uint32_t>> VersionsToTry(const ChosenKey& chosen, const Item& item) {
  const uint32_t recorded = item.record.key_version;
  const uint32_t named = chosen.key.version != 0 ? chosen.key.version : recorded;
  if (named == 0 || chosen.key.name.empty()) return chosen.versions.enabled;
  if (recorded != 0 && recorded != named) {
    return absl::InvalidArgumentError(
        absl::StrCat("its record names version ", recorded, ", but --key-version is ", named));
  }
  SIGMILL_RETURN_IF_ERROR(chosen.CheckVersion(named));
  return std::vector{named};
}

// Why a signature that did not verify under these versions never could have, if that is known.
absl::Status Mismatch(const ChosenKey& chosen, const Item& item,
                      const std::vector<uint32_t>& versions) {
  const auto made = keys::AlgorithmOfSignature(item.record.signature.view().size());
  const auto other = [&](uint32_t version) {
    return chosen.AlgorithmOf(version).value_or(*made) != made;
  };
  if (made && std::ranges::all_of(versions, other)) {
    return absl::InvalidArgumentError(
        absl::StrCat("it is an ", std::string(Name(*made)), " signature, but the key is ",
                     std::string(Name(chosen.AlgorithmOf(versions[0]).value()))));
  }
  const auto named = [&](const auto& key) { return keys::Thumbprint(*key) == item.kid; };
  if (item.kid.empty() || chosen.public_keys.empty() ||
      std::ranges::any_of(chosen.public_keys, named)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("the token names the key " + Quoted(item.kid) +
                                    ", which is not among those given");
}

VerdictRecord Judge(const ChosenKey& chosen, Item& item, const std::vector<uint32_t>& versions,
                    const client::Verified& verified) {
  item.Fail(verified.verdict.status());
  if (item.fault.ok() && !*verified.verdict) item.Fail(Mismatch(chosen, item, versions));
  const bool genuine = item.fault.ok() && *verified.verdict;
  if (genuine) item.Fail(item.token_claims);
  if (!genuine || !item.fault.ok()) return {.error = std::string(item.fault.message())};

  VerdictRecord verdict = {.valid = true};
  if (chosen.public_keys.size() > 1) {
    verdict.kid = keys::Thumbprint(*chosen.public_keys[verified.version]);
  } else if (versions.size() > 1) {
    verdict.key_version = verified.version;
  }
  return verdict;
}

}  // namespace

void VerifyRun::PreferFilesToTheirTokens() {
  for (std::string& path : source.files) {
    const std::filesystem::path file = std::filesystem::path(path).replace_extension();
    std::error_code ignored;
    if (IsTokenFile(*this, path) && std::filesystem::is_regular_file(file, ignored)) path = file;
  }
}

void VerifyRun::ReadOwnSignature(Item& item) const {
  item.fault = ReadSignatureOf(*this, item);
  item.unreadable = signatures && !item.fault.ok() && !absl::IsInvalidArgument(item.fault);
}

absl::StatusOr<Tally> VerifyRun::Verify(const ChosenKey& chosen, Progress& progress,
                                        std::vector<Item> claims) const {
  std::deque<client::Document> documents;
  std::vector<client::SignedDocument> signed_documents;  // a faulty one is tried under no version
  for (Item& item : claims) {
    if (source.prehash != nullptr) item.ReplaceWithDigest(*source.prehash, progress);
    absl::StatusOr<std::vector<uint32_t>> versions = VersionsToTry(chosen, item);
    item.Fail(versions.status());
    client::Document& document = documents.emplace_back(item.AsDocument(progress));
    signed_documents.push_back({&document, AsBytes(item.record.signature.view()),
                                item.fault.ok() ? *std::move(versions) : std::vector<uint32_t>()});
  }
  SIGMILL_ASSIGN_OR_RETURN(
      const std::vector<client::Verified> results,
      client::VerifyAnySize(*chosen.signer, chosen.key.name, signed_documents));
  Tally tally;
  for (size_t i = 0; i < claims.size(); ++i) {
    const VerdictRecord verdict =
        Judge(chosen, claims[i], signed_documents[i].versions, results[i]);
    AddVerdictLine(tally.output, claims[i].id, verdict);
    tally.Count(claims[i], verdict.valid);
  }
  return tally;
}

absl::StatusOr<std::optional<Pairing>> VerifyRun::OpenRecords() const {
  if (lines_are_tokens()) {
    const JsonLines::Options& json = source.json;
    if (!json.member && !json.whole_line && !json.base64 && !json.id_member) return std::nullopt;
  }
  if (source.files.empty()) {
    if (!signatures)
      return absl::InvalidArgumentError("--lines and --jsonl need --signatures FILE");
    SIGMILL_ASSIGN_OR_RETURN(Input records, Input::Open(*signatures));
    if (source.json.id_member) return Pairing::ById(std::move(records), source.enveloped());
    return Pairing::ByPosition(std::move(records), source.enveloped());
  }
  if (signatures && !source.is_one_file()) {
    return absl::InvalidArgumentError(
        "--signatures names one signature; several files each have their own");
  }
  if (!signatures && std::ranges::count(source.files, "-") != 0) {
    return absl::InvalidArgumentError("standard input needs --signatures FILE");
  }
  return std::nullopt;
}

absl::StatusOr<Exit> VerifyRun::Execute(const Entries& entries, std::optional<Pairing> records,
                                        const ChosenKey& chosen) const {
  SIGMILL_ASSIGN_OR_RETURN(Output output, Output::Open("-"));
  Progress progress(entries.measure);
  ItemReader claims(*this, entries, std::move(records));
  const auto work = [&](std::vector<Item> chunk) {
    for (Item& item : chunk) claims.Load(item);
    return Verify(chosen, progress, std::move(chunk));
  };
  SIGMILL_ASSIGN_OR_RETURN(const Tally total,
                           RunInChunks([&] { return claims.Next(); }, chosen.signer->chunk_items(),
                                       work, output, progress));
  if (total.good == 0 && total.unexplained > 0) {
    Say("a signature verifies only for the message, key, --context and --prehash that it was made "
        "with");
  }
  Say(absl::StrCat(total.good, " valid, ", total.bad, " invalid, ", chosen.signer->where(), " ",
                   progress.Rate(total.good + total.bad)));
  // An empty file or folder, as after a download that failed, must not pass for one that is signed.
  return total.good + total.bad == 0 ? Exit::kItemFailed : total.exit;
}

}  // namespace sigmill::cli
