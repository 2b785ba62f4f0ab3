#include <filesystem>

#include "absl/strings/str_cat.h"
#include "cli/batch_run.h"
#include "cli/records.h"
#include "cli/signer.h"

namespace sigmill::cli {
namespace {

namespace fs = std::filesystem;

// Turns each large entry into its mu. That ties it to one key version, which is returned.
absl::StatusOr<uint32_t> ReduceLarge(Signer& signer, uint32_t version,
                                     std::vector<Entry>& entries) {
  if (std::ranges::none_of(entries, &Entry::large)) return version;
  SIGMILL_ASSIGN_OR_RETURN(const client::VersionedPublicKey key, signer.GetPublicKey(version));
  const WideSeed tr = HashPublicKey(key.key->bytes);
  for (Entry& entry : entries) {
    if (!entry.large()) continue;
    const auto mus = entry.ComputeMus({&tr, 1});
    entry.fault = mus.status();
    entry.unreadable = !mus.ok();
    if (mus.ok()) entry.payload = AsText(mus->front());
    entry.is_mu = true;
    entry.context.clear();
  }
  return key.version;
}

// Empty for an entry that is not a file.
std::string SignaturePath(const Arguments& arguments, const Entry& entry) {
  if (arguments.files.empty()) return "";
  return arguments.out.value_or(entry.id == "-" ? "-" : entry.id + ".sig");
}

absl::StatusOr<Tally> SignChunk(const Arguments& arguments, Signer& signer,
                                std::vector<Entry> entries) {
  SIGMILL_ASSIGN_OR_RETURN(const uint32_t version,
                           ReduceLarge(signer, arguments.key_version, entries));
  std::vector<Message> messages;
  for (const Entry& entry : entries) {
    if (entry.fault.ok()) messages.push_back(entry.message());
  }
  SIGMILL_ASSIGN_OR_RETURN(const std::vector<client::Signed> results,
                           signer.Sign(version, messages, arguments.deterministic));

  Tally tally;
  auto next = results.begin();
  for (Entry& entry : entries) {
    const std::string path = SignaturePath(arguments, entry);
    std::string record;
    if (entry.fault.ok()) {
      const auto& [signature, key_version] = *next++;
      if (!signature.ok()) {
        entry.fault = At("item " + entry.id, signature.status());
      } else if (path.empty()) {
        record = SignatureLine(entry.id, *signature, key_version);
      } else {
        entry.fault = Output::WriteWhole(
            path, *signature, arguments.out ? Output::Path::kNamed : Output::Path::kDerived);
        record = SignatureFileLine(entry.id, path, key_version);
      }
    }
    // A signature on standard output stands alone.
    if (path != "-") tally.output += entry.fault.ok() ? record : ErrorLine(entry.id, entry.fault);
    tally.Count(entry, entry.fault.ok());
  }
  return tally;
}

absl::Status CheckOut(const Arguments& arguments) {
  const auto& files = arguments.files;
  if (files.size() > 1 && std::ranges::count(files, "-") != 0) {
    return absl::InvalidArgumentError("standard input must be signed on its own");
  }
  if (!arguments.out) return absl::OkStatus();
  if (arguments.out->empty()) return absl::InvalidArgumentError("--out is empty");
  if (!files.empty() && !IsOneFile(arguments)) {
    return absl::InvalidArgumentError("--out names one signature; several files each get FILE.sig");
  }
  std::error_code ignored;
  const fs::path out = fs::weakly_canonical(fs::absolute(*arguments.out, ignored), ignored);
  if (*arguments.out == "-" || !fs::is_regular_file(out, ignored)) return absl::OkStatus();
  const bool is_key = out.extension() == ".pem" &&
                      fs::equivalent(out.parent_path(), arguments.key_directory, ignored);
  for (const std::string& input : {files.empty() ? "" : files[0], arguments.lines.value_or(""),
                                   arguments.jsonl.value_or(""), arguments.key_file}) {
    if (is_key || fs::equivalent(input == "-" ? "/dev/stdin" : input, out, ignored)) {
      return absl::InvalidArgumentError("--out would overwrite a key or an input: " +
                                        *arguments.out);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Exit> Sign(const Arguments& arguments) {
  SIGMILL_RETURN_IF_ERROR(CheckOut(arguments));
  SIGMILL_ASSIGN_OR_RETURN(const Entries entries, OpenEntries(arguments));
  SIGMILL_ASSIGN_OR_RETURN(const std::unique_ptr<Signer> signer, Signer::Open(arguments));
  SIGMILL_ASSIGN_OR_RETURN(
      Output output, Output::Open(arguments.files.empty() ? arguments.out.value_or("-") : "-"));
  const Stopwatch stopwatch;
  const auto work = [&](std::vector<Entry> chunk) {
    return SignChunk(arguments, *signer, std::move(chunk));
  };
  SIGMILL_ASSIGN_OR_RETURN(const Tally total,
                           RunInChunks<Entry>(entries, signer->chunk_items(), work, output));
  Say(absl::StrCat(total.good, " signed, ", total.bad, " failed, ", signer->where(), " ",
                   stopwatch.Rate(total.good)));
  return total.exit;
}

}  // namespace sigmill::cli
