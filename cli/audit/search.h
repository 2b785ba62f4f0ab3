// Looks for the calls that have made some signatures, while a log is checked.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cli/exit.h"
#include "server/audit/checker.h"

namespace sigmill::cli {

class SignatureSearch final : public server::AuditChecker::Observer {
 public:
  // One signature, or one on each line, in any form that `verify` takes.
  absl::Status AddFile(const std::string& path);

  void OnFinding(const server::AuditChecker::Finding& finding) override;
  void OnLine(std::string_view line, const JsonObject& members, const std::string& place) override;
  void OnSettled(bool sealed) override;

  // Names the signatures that no line accounts for.
  absl::StatusOr<Exit> Finish();

 private:
  struct Wanted {
    std::string place;
    int64_t releases = 0;  // less those that were withdrawn
    bool withdrawn = false;
    std::string unsealed_at = {};
  };

  struct Match {
    std::string line;
    std::string place;
    bool withdrawn = false;
    std::vector<size_t> wanted = {};
  };

  void Want(const std::string& signature, const std::string& place);

  std::vector<Wanted> wanted_;
  absl::flat_hash_map<std::string, size_t> by_prefix_;  // in base64
  std::vector<Match> unsealed_;
  absl::flat_hash_set<std::string> printed_;  // the lines' links, since excerpts may overlap
  absl::Status output_;
  uint64_t calls_without_prefixes_ = 0;
  bool incomplete_ = false;
  bool tampered_ = false;
};

}  // namespace sigmill::cli
