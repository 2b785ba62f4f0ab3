// Sorts the files of audit logs into their chains, and checks each.
#pragma once

#include <string>
#include <vector>

#include "server/audit/checker.h"

namespace sigmill::cli {

struct CheckedLog {
  std::string last_file;
  uint64_t sealed_lines = 0;
  uint64_t seals = 0;
  std::string last_seal;  // in words
};

// The files may be compressed, in any order, and from several servers. `now` is as for
// AuditChecker::End.
absl::StatusOr<std::vector<CheckedLog>> CheckLogs(const std::vector<std::string>& files,
                                                  const std::vector<std::string>& public_key_files,
                                                  std::optional<absl::Time> now,
                                                  server::AuditChecker::Observer& observer);

std::string FindingText(const server::AuditChecker::Finding& finding);

}  // namespace sigmill::cli
