#include "cli/batch/sign_run.h"

#include <filesystem>
#include <future>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "cli/batch/records.h"
#include "client/any_size.h"
#include "client/client.h"
#include "keys/formats/dsse.h"

namespace sigmill::cli {
namespace {

namespace fs = std::filesystem;

// Empty for an entry that is not a file.
std::string SignaturePath(const SignRun& run, const Entry& entry) {
  if (run.source.files.empty()) return "";
  if (run.out == "/dev/stdout" || run.out == "/dev/fd/1") return "-";
  return run.out.value_or(entry.id == "-" ? "-" : entry.signature_file);
}

// Signs one chunk. An item's record is what an earlier run wrote for it, if this run resumes one.
class SigningChunk {
 public:
  SigningChunk(const SignRun& run, const ChosenKey& chosen, Progress& progress,
               std::vector<Item> claims)
      : run_(run),
        chosen_(chosen),
        signer_(*chosen.signer),
        progress_(progress),
        key_(chosen.key),
        items_(std::move(claims)) {}

  absl::StatusOr<Tally> Sign() {
    const bool by_server = run_.source.jws && chosen_.versions.needs_sign_jwt;
    SIGMILL_RETURN_IF_ERROR(by_server ? HaveTokensIssued() : SignItems());
    Tally tally;
    for (Item& item : items_) Write(item, tally);
    return tally;
  }

 private:
  absl::Status SignItems() {
    if (run_.source.enveloped()) SIGMILL_RETURN_IF_ERROR(FrameAsTokens());
    documents_.reserve(items_.size());
    for (Item& item : items_) {
      if (run_.source.prehash != nullptr) item.ReplaceWithDigest(*run_.source.prehash, progress_);
      if (!item.fault.ok()) continue;
      pending_.push_back(&item);
      documents_.push_back(item.AsDocument(progress_));
    }
    if (run_.resume && !run_.deterministic) SIGMILL_RETURN_IF_ERROR(KeepValidSignatures());
    return SignPending();
  }

  // Where the caller may only send claims, the server frames them.
  absl::Status HaveTokensIssued() {
    if (run_.deterministic || run_.resume) {
      return absl::PermissionDeniedError(
          "this caller may only have the server issue this key's tokens, so leave out "
          "--deterministic and --resume");
    }
    using Promise = std::promise<absl::StatusOr<client::Signed>>;
    std::vector<std::pair<Item*, std::future<absl::StatusOr<client::Signed>>>> calls;
    for (Item& item : items_) {
      item.PrepareAsJwsPayload();
      const auto call = client::SingleCall::ForJwt(key_, item.payload, run_.token_type);
      item.Fail(call.status());
      if (!item.fault.ok()) continue;
      const auto promise = std::make_shared<Promise>();
      calls.emplace_back(&item, promise->get_future());
      dynamic_cast<client::Remote&>(signer_).SignAsync(
          *call, [promise](auto result) { promise->set_value(std::move(result)); });
    }
    for (auto& [item, call] : calls) {
      SIGMILL_ASSIGN_OR_RETURN(const client::Signed issued, call.get());
      item->Fail(issued.signature.status());
      if (!item->fault.ok()) continue;
      SIGMILL_ASSIGN_OR_RETURN(keys::Jws parts, keys::ParseJws(issued.signature->view()));
      item->payload = std::move(parts.signing_input);
      item->record.signature = SharedBytes(std::move(parts.signature));
      item->record.key_version = issued.key_version;
    }
    return absl::OkStatus();
  }

  // Each payload becomes a signing input. The kid that goes with it ties it to one key version.
  absl::Status FrameAsTokens() {
    SIGMILL_ASSIGN_OR_RETURN(const client::VersionedPublicKey key, signer_.GetPublicKey(key_));
    key_.version = key.version;
    kid_ = keys::Thumbprint(*key.key);
    const std::string header = keys::JwsHeader(*key.key, run_.token_type);
    for (Item& item : items_) {
      item.PrepareAsJwsPayload();
      item.payload = run_.source.dsse ? keys::DsseSigningInput(payload_type_, AsBytes(item.payload))
                                      : keys::JwsSigningInput(header, AsBytes(item.payload));
      if (item.record.token.empty()) continue;
      const absl::StatusOr<keys::Jws> old =
          (run_.source.dsse ? keys::ParseDsse : keys::ParseJws)(item.record.token);
      if (old.ok() && old->signing_input == item.payload)
        item.record.signature = SharedBytes(old->signature);
    }
    return absl::OkStatus();
  }

  // Nothing that an earlier run left is trusted: it may be cut off, or be of other input.
  absl::Status KeepValidSignatures() {
    SIGMILL_ASSIGN_OR_RETURN(key_, client::ReduceLarge(signer_, key_, documents_));
    const uint32_t version = key_.version != 0 ? key_.version : chosen_.versions.current;
    std::vector<client::SignedDocument>
        claims;  // one without a signature is tried under no version
    for (size_t i = 0; i < pending_.size(); ++i) {
      const Bytes signature = AsBytes(pending_[i]->record.signature.view());
      claims.push_back(
          {&documents_[i], signature, std::vector(signature.empty() ? 0 : 1, version)});
    }
    const auto verdicts = client::VerifyAnySize(signer_, key_.name, claims);
    SIGMILL_RETURN_IF_ERROR(At("--resume verifies what was signed before", verdicts.status()));
    std::vector<client::Document> unsigned_documents;
    for (size_t i = 0; i < pending_.size(); ++i) {
      pending_[i]->kept = (*verdicts)[i].verdict.value_or(false);
      pending_[i]->record.key_version = version;
      if (!pending_[i]->kept) unsigned_documents.push_back(std::move(documents_[i]));
    }
    documents_ = std::move(unsigned_documents);
    std::erase_if(pending_, [](const Item* item) { return item->kept; });
    return absl::OkStatus();
  }

  // Only by signing again can one tell a deterministic signature from a hedged one.
  absl::Status SignPending() {
    SIGMILL_ASSIGN_OR_RETURN(std::vector<client::Signed> results,
                             client::SignAnySize(signer_, key_, documents_, run_.deterministic));
    for (size_t i = 0; i < pending_.size(); ++i) {
      auto& [signature, key_version] = results[i];
      pending_[i]->Fail(signature.status());
      pending_[i]->kept =
          signature.ok() && signature->view() == pending_[i]->record.signature.view();
      pending_[i]->record.signature = std::move(signature).value_or(SharedBytes());
      pending_[i]->record.key_version = key_version;
    }
    return absl::OkStatus();
  }

  void Write(Item& item, Tally& tally) const {
    const std::string path = SignaturePath(run_, item);
    const Bytes signature = AsBytes(item.record.signature.view());
    const std::string token = run_.source.jws ? keys::JwsToken(item.payload, signature)
                              : run_.source.dsse
                                  ? keys::DsseEnvelope(payload_type_, item.payload, kid_, signature)
                                  : "";
    if (item.kept && !path.empty()) {
      unlink(Output::DraftOf(path).c_str());
    } else if (item.fault.ok() && !path.empty()) {
      if (std::error_code ignored; !run_.source.walk.signature_directory.empty()) {
        fs::create_directories(fs::path(path).parent_path(), ignored);
      }
      item.fault = Output::WriteWhole(
          path, run_.source.enveloped() ? token + "\n" : item.record.signature.view(),
          run_.out || path == "-" ? Output::Mode::kNamed : Output::Mode::kDerived);
      item.unreadable = !item.fault.ok();
    }
    tally.Count(item, item.fault.ok());
    tally.kept += item.kept ? 1 : 0;
    if (path == "-") return;  // a signature on standard output stands alone
    if (!item.fault.ok()) return AddErrorLine(tally.output, item.id, item.fault);
    if (!path.empty()) return AddFileLine(tally.output, item.id, path, item.record.key_version);
    if (tally.output.empty()) tally.output.reserve(items_.size() * (signature.size() * 4 / 3 + 64));
    if (run_.source.dsse) return absl::StrAppend(&tally.output, token, "\n");
    if (run_.source.jws) return AddTokenLine(tally.output, item.id, token, item.record.key_version);
    AddSignedLine(tally.output, item.id, signature, item.record.key_version);
  }

  const SignRun& run_;
  const ChosenKey& chosen_;
  client::Signer& signer_;
  Progress& progress_;
  KeyName key_;
  const std::string payload_type_ = run_.source.payload_type.value_or("application/octet-stream");
  std::string kid_;
  std::vector<Item> items_;
  std::vector<Item*> pending_;               // those that still need a signature
  std::vector<client::Document> documents_;  // one for each of those
};

// What an earlier run wrote for each entry: a file's signature, or the next record of the draft, or
// of the output if that run ended. The draft is written over while it is read; what that spoils
// does not verify, and is signed again.
class EarlierRun {
 public:
  EarlierRun(const SignRun& run, const Output& output) : run_(run) {
    if (!run.resume || output.draft().empty()) return;
    auto opened = Input::Open(output.resumable() ? output.draft() : *run.out);
    if (opened.ok()) records_.emplace(*std::move(opened)).AllowChanges();
  }

  void Fetch(Item& item) {
    if (!records_) return;
    auto line = records_->ReadLine();
    if (!line.ok() || !*line) return records_.reset();
    item.record_line = std::move((*line)->text);
  }

  // After that, and on any thread.
  void Load(Item& item) const {
    if (!run_.resume) return;
    const std::string path = SignaturePath(run_, item);
    if (std::error_code ignored; path.empty()) {
      ParseSignatureRecord(std::exchange(item.record_line, {}), run_.source.enveloped(),
                           item.record)
          .IgnoreError();
    } else if (path != "-" && fs::is_regular_file(path, ignored)) {
      ReadSignatureFile(path, run_.source.enveloped(), item.record).IgnoreError();
    }
  }

 private:
  const SignRun& run_;
  std::optional<Input> records_;
};

}  // namespace

absl::Status CheckReplaceable(const std::string& path, bool jws) {
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(path, ignored))) return absl::OkStatus();
  if (fs::is_regular_file(path, ignored)) {
    SignatureRecord old;
    const absl::Status read = ReadSignatureFile(path, jws, old);
    if (fs::is_empty(path, ignored) || (read.ok() && (!jws || keys::ParseJws(old.token).ok() ||
                                                      keys::ParseDsse(old.token).ok()))) {
      return absl::OkStatus();
    }
  }
  return absl::AlreadyExistsError(
      path + " is not an ML-DSA signature, so it stays; give --signature-dir to keep ours apart, " +
      "or --force to replace it");
}

absl::StatusOr<Tally> SignRun::Sign(const ChosenKey& chosen, Progress& progress,
                                    std::vector<Item> claims) const {
  return SigningChunk(*this, chosen, progress, std::move(claims)).Sign();
}

absl::StatusOr<Exit> SignRun::Execute(const Entries& entries, const ChosenKey& chosen) const {
  const bool records = source.files.empty();
  SIGMILL_ASSIGN_OR_RETURN(Output output, Output::Open(records ? out.value_or("-") : "-",
                                                       records && resume ? Output::Mode::kResumed
                                                                         : Output::Mode::kNamed));
  EarlierRun earlier(*this, output);
  const auto next = [&]() -> absl::StatusOr<std::optional<Item>> {
    SIGMILL_ASSIGN_OR_RETURN(std::optional<Entry> entry, entries.next());
    if (!entry) return std::nullopt;
    Item item = {*std::move(entry), {}};
    earlier.Fetch(item);
    return item;
  };
  Progress progress(entries.measure);
  const auto work = [&](std::vector<Item> chunk) {
    for (Item& item : chunk) {
      entries.load(item);
      if (!records && !out && !force && item.fault.ok() && item.id != "-") {
        item.fault = CheckReplaceable(item.signature_file, source.enveloped());
      }
      earlier.Load(item);
    }
    return Sign(chosen, progress, std::move(chunk));
  };
  const absl::StatusOr<Tally> total =
      RunInChunks(next, chosen.signer->chunk_items(), work, output, progress);
  if (!total.ok()) {
    if (output.resumable()) {
      Say("what is signed so far is in " + output.draft() + "; --resume goes on from there");
    }
    return total.status();
  }
  const size_t made = total->good - total->kept;
  Say(absl::StrCat(made, " signed, ", resume ? absl::StrCat(total->kept, " kept, ") : "",
                   total->bad, " failed, ", chosen.signer->where(), " ", progress.Rate(made)));
  return total->exit;
}

}  // namespace sigmill::cli
