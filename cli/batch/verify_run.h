#pragma once

#include <optional>
#include <string>

#include "cli/batch/chosen_key.h"
#include "cli/batch/chunks.h"
#include "cli/batch/pairing.h"
#include "cli/batch/source.h"
#include "cli/exit.h"
#include "keys/formats/jwt.h"

namespace sigmill::cli {

struct VerifyRun {
  // Whether the input's lines are tokens, with no message to compare their payloads with.
  [[nodiscard]] bool lines_are_tokens() const {
    return source.enveloped() && source.files.empty() && !signatures;
  }

  // Whoever names FILE.jws while FILE lies beside it would take the verdict to be about FILE.
  void PreferFilesToTheirTokens();

  // The file of records that goes with lines. Files and tokens have none.
  [[nodiscard]] absl::StatusOr<std::optional<Pairing>> OpenRecords() const;

  // Writes a verdict for each entry, and says how that went.
  [[nodiscard]] absl::StatusOr<Exit> Execute(const Entries& entries, std::optional<Pairing> records,
                                             const ChosenKey& chosen) const;

  // The same for one chunk, whose verdicts it returns.
  [[nodiscard]] absl::StatusOr<Tally> Verify(const ChosenKey& chosen, Progress& progress,
                                             std::vector<Item> claims) const;

  // Gives a file its signature, or else a fault.
  void ReadOwnSignature(Item& item) const;

  Source source;
  std::optional<std::string> signatures;
  keys::JwtRules token_rules;
  bool check_claims = false;    // all of a token's, and not only its times
  bool signature_only = false;  // none of them
};

}  // namespace sigmill::cli
