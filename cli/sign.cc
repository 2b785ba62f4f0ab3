#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "cli/batch_run.h"
#include "cli/records.h"
#include "cli/signer.h"
#include "keys/jws.h"
#include "keys/layout.h"

namespace sigmill::cli {
namespace {

namespace fs = std::filesystem;

// Empty for an entry that is not a file.
std::string SignaturePath(const Arguments& arguments, const Entry& entry) {
  if (arguments.files.empty()) return "";
  if (arguments.out == "/dev/stdout" || arguments.out == "/dev/fd/1") return "-";
  return arguments.out.value_or(entry.id == "-" ? "-" : entry.id + SignatureSuffix(arguments));
}

// Signs one chunk. A claim's record is what an earlier run wrote for it, if this run resumes one.
class SigningChunk {
 public:
  SigningChunk(const Arguments& arguments, Signer& signer, Progress& progress,
               std::vector<Claim> claims)
      : arguments_(arguments),
        signer_(signer),
        progress_(progress),
        version_(arguments.key_version) {
    for (Claim& claim : claims) items_.push_back({std::move(claim)});
  }

  absl::StatusOr<Tally> Sign() {
    SIGMILL_RETURN_IF_ERROR(Frame());
    if (arguments_.resume) SIGMILL_RETURN_IF_ERROR(KeepValidSignatures());
    SIGMILL_RETURN_IF_ERROR(SignTheRest());
    Tally tally;
    for (Item& item : items_) Write(item, tally);
    return tally;
  }

 private:
  struct Item : Claim {
    std::string jws_input = {};
    bool reduced = false;  // to its mu
    bool kept = false;
  };

  static absl::Status AsLarge(const absl::Status& status) {
    return At("it is over 1 MiB, so it goes as mu", status);
  }

  // Turns each entry into what is sent. A JWS's header and mu both tie it to one key version.
  absl::Status Frame() {
    for (Item& item : items_) {
      if (arguments_.prehash != nullptr) item.ReplaceWithDigest(*arguments_.prehash, progress_);
    }
    if (!arguments_.jws && std::ranges::none_of(items_, &Entry::large)) return absl::OkStatus();
    const absl::StatusOr<client::VersionedPublicKey> key = signer_.GetPublicKey(version_);
    if (!key.ok()) {
      if (arguments_.jws || !absl::IsPermissionDenied(key.status())) return key.status();
      for (Item& item : items_) item.Fail(item.large() ? AsLarge(key.status()) : absl::OkStatus());
      return absl::OkStatus();
    }
    version_ = key->version;
    const std::string header = keys::JwsHeader(*key->key);
    const WideSeed tr = HashPublicKey(key->key->bytes);
    for (Item& item : items_) {
      if (arguments_.jws) {
        item.PrepareAsJwsPayload();
        item.payload = item.jws_input = keys::JwsSigningInput(header, AsBytes(item.payload));
      }
      item.reduced = item.large();
      if (!item.reduced) continue;
      item.payload = AsText(item.ComputeMus({&tr, 1}, progress_)[0]);
      item.kind = Message::Kind::kMu;
      item.context.clear();
    }
    return absl::OkStatus();
  }

  // Nothing that an earlier run left is trusted: it may be cut off, or be of other input.
  absl::Status KeepValidSignatures() {
    const uint32_t version = version_ != 0 ? version_ : signer_.versions().current;
    std::vector<Item*> candidates;
    std::vector<client::SignedMessage> claims;
    for (Item& item : items_) {
      if (!item.record.token.empty()) {
        const absl::StatusOr<keys::Jws> jws = keys::ParseJws(item.record.token);
        if (jws.ok() && jws->signing_input == item.jws_input) {
          item.record.signature = jws->signature;
        }
      }
      if (!item.fault.ok() || item.record.signature.empty()) continue;
      candidates.push_back(&item);
      claims.push_back({item.message(), AsBytes(item.record.signature)});
    }
    const auto verdicts = signer_.Verify(version, claims);
    SIGMILL_RETURN_IF_ERROR(At("--resume verifies what was signed before", verdicts.status()));
    for (size_t i = 0; i < candidates.size(); ++i) {
      candidates[i]->kept = (*verdicts)[i].value_or(false);
      candidates[i]->record.key_version = version;
    }
    return absl::OkStatus();
  }

  absl::Status SignTheRest() {
    std::vector<Item*> pending;
    std::vector<Message> messages;
    for (Item& item : items_) {
      if (!item.fault.ok() || item.kept) continue;
      pending.push_back(&item);
      messages.push_back(item.message());
    }
    SIGMILL_ASSIGN_OR_RETURN(std::vector<client::Signed> results,
                             signer_.Sign(version_, messages, arguments_.deterministic));
    for (size_t i = 0; i < pending.size(); ++i) {
      auto& [signature, key_version] = results[i];
      pending[i]->Fail(pending[i]->reduced ? AsLarge(signature.status()) : signature.status());
      pending[i]->record.signature = std::move(signature).value_or("");
      pending[i]->record.key_version = key_version;
    }
    return absl::OkStatus();
  }

  void Write(Item& item, Tally& tally) const {
    const std::string path = SignaturePath(arguments_, item);
    const Bytes signature = AsBytes(item.record.signature);
    const std::string token = arguments_.jws ? keys::JwsToken(item.jws_input, signature) : "";
    if (item.kept && !path.empty()) {
      unlink(Output::DraftOf(path).c_str());
    } else if (item.fault.ok() && !path.empty()) {
      item.fault = Output::WriteWhole(
          path, arguments_.jws ? token + "\n" : item.record.signature,
          arguments_.out || path == "-" ? Output::Mode::kNamed : Output::Mode::kDerived);
      item.unreadable = !item.fault.ok();
    }
    tally.Count(item, item.fault.ok());
    tally.kept += item.kept ? 1 : 0;
    if (path == "-") return;  // a signature on standard output stands alone
    if (!item.fault.ok()) return AddErrorLine(tally.output, item.id, item.fault);
    if (!path.empty()) return AddFileLine(tally.output, item.id, path, item.record.key_version);
    if (tally.output.empty()) tally.output.reserve(items_.size() * (signature.size() * 4 / 3 + 64));
    AddSignedLine(tally.output, item.id, arguments_.jws ? "jws" : "signature",
                  arguments_.jws ? token : Base64(signature), item.record.key_version);
  }

  const Arguments& arguments_;
  Signer& signer_;
  Progress& progress_;
  uint32_t version_;
  std::vector<Item> items_;
};

// What an earlier run wrote for each entry: a file's signature, or the next record of the draft, or
// of the output if that run ended. The draft is written over while it is read; what that spoils
// does not verify, and is signed again.
class EarlierRun {
 public:
  EarlierRun(const Arguments& arguments, const Output& output) : arguments_(arguments) {
    if (!arguments.resume || output.draft().empty()) return;
    auto opened = Input::Open(output.resumable() ? output.draft() : *arguments.out);
    if (opened.ok()) records_ = *std::move(opened);
  }

  void Recall(Claim& claim) {
    std::error_code ignored;
    if (records_) {
      const auto line = records_->ReadLine();
      if (!line.ok() || !*line) return records_.reset();
      ParseSignatureRecord((*line)->text, arguments_.jws, claim.record).IgnoreError();
    } else if (arguments_.resume) {
      const std::string path = SignaturePath(arguments_, claim);
      if (path == "-" || !fs::is_regular_file(path, ignored)) return;
      ReadSignatureFile(path, arguments_.jws, claim.record).IgnoreError();
    }
  }

 private:
  const Arguments& arguments_;
  std::optional<Input> records_;
};

absl::Status CheckOut(const Arguments& arguments) {
  const auto& files = arguments.files;
  if (files.size() > 1 && std::ranges::count(files, "-") != 0) {
    return absl::InvalidArgumentError("standard input must be signed on its own");
  }
  if (!arguments.out) return absl::OkStatus();
  if (arguments.out->empty()) return absl::InvalidArgumentError("--out is empty");
  if (!files.empty() && !IsOneFile(arguments)) {
    return absl::InvalidArgumentError(
        "--out names one signature; several files each get their own");
  }
  std::error_code ignored;
  const fs::path out = fs::weakly_canonical(fs::absolute(*arguments.out, ignored), ignored);
  if (*arguments.out == "-") return absl::OkStatus();
  bool clash = keys::IsPartOfLayout(out.filename()) &&
               fs::equivalent(out.parent_path(), arguments.config.keys, ignored);
  for (const std::string& input :
       {files.empty() ? "" : files[0], arguments.lines.value_or(""), arguments.jsonl.value_or(""),
        arguments.key_file, arguments.config.passphrase_file, arguments.token_file,
        arguments.private_key_file}) {
    clash = clash || (fs::is_regular_file(out, ignored) &&
                      fs::equivalent(input == "-" ? "/dev/stdin" : input, out, ignored));
  }
  if (!clash) return absl::OkStatus();
  return absl::InvalidArgumentError("--out would overwrite a key or an input: " + *arguments.out);
}

}  // namespace

absl::StatusOr<Exit> Sign(const Arguments& arguments) {
  SIGMILL_RETURN_IF_ERROR(CheckOut(arguments));
  SIGMILL_ASSIGN_OR_RETURN(const Entries entries, OpenEntries(arguments));
  SIGMILL_ASSIGN_OR_RETURN(const std::unique_ptr<Signer> signer, Signer::Open(arguments));
  const bool records = arguments.files.empty();
  SIGMILL_ASSIGN_OR_RETURN(
      Output output,
      Output::Open(records ? arguments.out.value_or("-") : "-",
                   records && arguments.resume ? Output::Mode::kResumed : Output::Mode::kNamed));
  EarlierRun earlier(arguments, output);
  const auto next = [&]() -> absl::StatusOr<std::optional<Claim>> {
    SIGMILL_ASSIGN_OR_RETURN(std::optional<Entry> entry, entries.next());
    if (!entry) return std::nullopt;
    Claim claim = {*std::move(entry), {}};
    earlier.Recall(claim);
    return claim;
  };
  Progress progress(entries.measure);
  const auto work = [&](std::vector<Claim> chunk) {
    return SigningChunk(arguments, *signer, progress, std::move(chunk)).Sign();
  };
  const absl::StatusOr<Tally> total =
      RunInChunks(next, signer->chunk_items(), work, output, progress);
  if (!total.ok()) {
    if (output.resumable()) {
      Say("what is signed so far is in " + output.draft() + "; --resume goes on from there");
    }
    return total.status();
  }
  const size_t made = total->good - total->kept;
  Say(absl::StrCat(made, " signed, ", arguments.resume ? absl::StrCat(total->kept, " kept, ") : "",
                   total->bad, " failed, ", signer->where(), " ", progress.Rate(made)));
  return total->exit;
}

}  // namespace sigmill::cli
