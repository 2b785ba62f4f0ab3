#include "base/status.h"
#include "cli/batch/verify_run.h"
#include "cli/commands/all.h"
#include "cli/flags/key.h"
#include "cli/flags/source.h"
#include "cli/manifest/run.h"

namespace sigmill::cli {
namespace {

class VerifyCommand final : public Command {
 public:
  explicit VerifyCommand(CLI::App& parent)
      : Command(
            parent, "verify", "Check signatures",
            {"sigmill verify --public-key release.pem dist/",
             "sigmill verify --public-key release.pem dist/ --manifest SHA512SUMS",
             "sigmill verify --key release --keys keyring --lines in.txt --signatures out.jsonl",
             "sigmill verify --public-key release.pem --jws --lines tokens.txt"}) {
    AddSourceFlags(app_, run_.source);
    AddText(app_, "--signatures", run_.signatures, "FILE", "What sign wrote")
        ->excludes("--signature-dir");
    app_.add_flag("--by-id", by_id_, "Pair lines with records by id, as --id-member does too")
        ->needs("--jsonl", "--signatures");
    AddClaimFlags();
  }

  absl::StatusOr<Exit> Run() override {
    keys::JwtRules& rules = run_.token_rules;
    run_.check_claims = run_.check_claims || rules.issuer || rules.audience;
    rules.leeway = absl::Seconds(leeway_);
    if (by_id_ && !run_.source.json.id_member) run_.source.json.id_member = "id";
    SIGMILL_RETURN_IF_ERROR(run_.source.Prepare(false));
    run_.PreferFilesToTheirTokens();
    std::vector<std::string> inputs = key_.WithFiles(run_.source.paths());
    inputs.push_back(run_.signatures.value_or(""));
    SIGMILL_RETURN_IF_ERROR(CheckOneStandardInput(inputs));
    SIGMILL_ASSIGN_OR_RETURN(const Entries entries, run_.source.Open(run_.lines_are_tokens()));
    if (run_.source.manifest) {
      SIGMILL_RETURN_IF_ERROR(CheckManifestOperands(run_.source));
      SIGMILL_ASSIGN_OR_RETURN(const ChosenKey chosen, key_.Open());
      return VerifyManifest(run_, chosen);
    }
    SIGMILL_ASSIGN_OR_RETURN(std::optional<Pairing> records, run_.OpenRecords());
    SIGMILL_ASSIGN_OR_RETURN(const ChosenKey chosen, key_.Open());
    return run_.Execute(entries, std::move(records), chosen);
  }

 private:
  void AddClaimFlags() {
    keys::JwtRules& rules = run_.token_rules;
    CLI::Option* const signature_only =
        app_.add_flag("--signature-only", run_.signature_only, "Ignore a JWT's exp and nbf")
            ->needs("--jws");
    for (CLI::Option* const flag :
         {app_.add_flag("--check-claims", run_.check_claims,
                        "It must be a JWT, and its aud counts"),
          AddText(app_, "--issuer", rules.issuer, "NAME", "The same, and iss must be this"),
          AddText(app_, "--audience", rules.audience, "NAME", "The same, and aud must have this"),
          app_.add_option("--leeway", leeway_, "By how much clocks may differ [0]")
              ->type_name("SECONDS")
              ->check(CLI::Range(0, 86400))}) {
      flag->needs("--jws")->excludes(signature_only);
    }
  }

  VerifyRun run_;
  bool by_id_ = false;
  int leeway_ = 0;
  KeyFlags key_{app_, client::Use::kVerify};
};

}  // namespace

std::unique_ptr<Command> NewVerify(CLI::App& parent) {
  return std::make_unique<VerifyCommand>(parent);
}

}  // namespace sigmill::cli
