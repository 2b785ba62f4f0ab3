#pragma once

#include <optional>
#include <string>

#include "cli/batch/chosen_key.h"
#include "cli/batch/chunks.h"
#include "cli/batch/source.h"
#include "cli/exit.h"

namespace sigmill::cli {

// A file that the user has not named is replaced only if Sigmill could have written it. An empty
// one may be ours after a crash.
absl::Status CheckReplaceable(const std::string& path, bool jws);

struct SignRun {
  // Signs each entry, writes its record or its signature's file, and says how that went.
  [[nodiscard]] absl::StatusOr<Exit> Execute(const Entries& entries, const ChosenKey& chosen) const;

  // The same for one chunk, whose records it returns.
  [[nodiscard]] absl::StatusOr<Tally> Sign(const ChosenKey& chosen, Progress& progress,
                                           std::vector<Item> claims) const;

  Source source;
  std::optional<std::string> out;
  bool resume = false;
  bool deterministic = false;
  bool force = false;
  std::string token_type;
};

}  // namespace sigmill::cli
