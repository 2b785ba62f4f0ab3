#include <filesystem>

#include "base/item.h"
#include "base/status.h"
#include "cli/batch/sign_run.h"
#include "cli/commands/all.h"
#include "cli/flags/key.h"
#include "cli/flags/source.h"
#include "cli/manifest/run.h"
#include "keys/directory/layout.h"

namespace sigmill::cli {
namespace {

class SignCommand final : public Command {
 public:
  explicit SignCommand(CLI::App& parent)
      : Command(parent, "sign", "Sign files, lines or JSON Lines",
                {"sigmill sign --key release --keys keyring dist/",
                 "sigmill sign --key release --keys keyring dist/ --manifest SHA512SUMS",
                 "sigmill sign --key release --server 127.0.0.1:50051 --lines in.txt --out "
                 "out.jsonl --resume",
                 "sigmill sign --key-file key.pem --jws --lines claims.txt"}) {
    AddSourceFlags(app_, run_.source);
    AddText(app_, "--out", run_.out, "PATH", "Where the records go, or one file's signature")
        ->excludes("--signature-dir", "--manifest");
    app_.add_flag("--force", run_.force, "Replace a FILE.sig or a manifest that is not ours, too");
    app_.add_flag("--resume", run_.resume, "Keep the valid signatures of an earlier run")
        ->excludes("--manifest");
    app_.add_flag("--deterministic", run_.deterministic, "Sign without fresh randomness");
    app_.add_flag("--short-prehash", key_.short_prehash,
                  "Allow a --prehash that is weaker than the key")
        ->needs("--prehash");
    AddText(app_, "--typ", run_.token_type, "TYPE", "The typ in a token's header, such as JWT")
        ->needs("--jws");
  }

  absl::StatusOr<Exit> Run() override {
    Source& source = run_.source;
    SIGMILL_RETURN_IF_ERROR(source.Prepare(true));
    if (source.files.size() > 1 && std::ranges::count(source.files, "-") != 0) {
      return absl::InvalidArgumentError("standard input must be signed on its own");
    }
    const std::vector<std::string> inputs = key_.WithFiles(source.paths());
    SIGMILL_RETURN_IF_ERROR(CheckOneStandardInput(inputs));
    if (run_.out) SIGMILL_RETURN_IF_ERROR(CheckOut(*run_.out, inputs));
    if (source.manifest) {
      SIGMILL_RETURN_IF_ERROR(CheckManifestOperands(source));
      SIGMILL_RETURN_IF_ERROR(CheckOverwrites("--manifest", *source.manifest, inputs));
    }
    SIGMILL_ASSIGN_OR_RETURN(const Entries entries, source.Open());
    SIGMILL_ASSIGN_OR_RETURN(const ChosenKey chosen, key_.Open());
    SIGMILL_RETURN_IF_ERROR(CheckHash(chosen));
    return source.manifest ? SignManifest(run_, chosen) : run_.Execute(entries, chosen);
  }

 private:
  [[nodiscard]] absl::Status CheckOut(const std::string& named,
                                      const std::vector<std::string>& inputs) const {
    if (!run_.source.files.empty() && !run_.source.is_one_file()) {
      return absl::InvalidArgumentError(
          "--out names one signature; several files each get their own");
    }
    return named == "-" ? absl::OkStatus() : CheckOverwrites("--out", named, inputs);
  }

  [[nodiscard]] absl::Status CheckOverwrites(const std::string& flag, const std::string& named,
                                             const std::vector<std::string>& inputs) const {
    namespace fs = std::filesystem;
    std::error_code ignored;
    const fs::path out = fs::weakly_canonical(fs::absolute(named, ignored), ignored);
    const auto is_out = [&](const std::string& input) {
      return fs::equivalent(input == "-" ? "/dev/stdin" : input, out, ignored);
    };
    const bool is_key = keys::IsPartOfLayout(out.filename()) &&
                        fs::equivalent(out.parent_path(), key_.directory(), ignored);
    const bool is_input = fs::is_regular_file(out, ignored) && std::ranges::any_of(inputs, is_out);
    if (!is_key && !is_input) return absl::OkStatus();
    return absl::InvalidArgumentError(flag + " would overwrite a key or an input: " + named);
  }

  // A hash that every item would be refused for is said once. A server has its own rules.
  [[nodiscard]] absl::Status CheckHash(const ChosenKey& chosen) const {
    const std::optional<Algorithm> algorithm = chosen.AlgorithmOf(chosen.key.version);
    if (!algorithm || key_.short_prehash || key_.on_server()) return absl::OkStatus();
    return CheckStrength(run_.source.prehash, *algorithm);
  }

  SignRun run_;
  KeyFlags key_{app_, client::Use::kSign};
};

}  // namespace

std::unique_ptr<Command> NewSign(CLI::App& parent) { return std::make_unique<SignCommand>(parent); }

}  // namespace sigmill::cli
