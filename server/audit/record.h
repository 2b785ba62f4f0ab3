// The lines of the audit log, in JSON. docs/audit.md describes their members.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/cause.h"
#include "base/openssl.h"

namespace sigmill::server {

// Of each signature, the log keeps this much of its commitment hash. That is 12 characters of
// base64.
inline constexpr size_t kSignaturePrefixBytes = 9;

struct AuditRecord {
  const char* method = "";
  std::optional<std::string> caller;  // nothing for a stranger; empty on a server without callers
  std::string expired_caller;         // whose credential that stranger had
  std::string_view credential;
  std::string peer;
  std::string key;
  uint32_t key_version = 0;
  size_t count = 0;
  size_t mu = 0;
  bool deterministic = false;
  const char* change = nullptr;  // to the key, if one was made
  bool withdrawn = false;        // the call has a line that says OK, but was refused after all
  size_t failed = 0;
  std::map<Cause, size_t> failed_by_cause;
  absl::Status first_item_fault;
  absl::Status outcome;
  std::vector<std::optional<Sha256Digest>> digests;
  std::string signature_prefixes;  // end to end
};

// `signatures` lie end to end.
std::string SignaturePrefixes(Bytes signatures, size_t signature_bytes);

std::string JsonTime(absl::Time time);

// All are stamped with the present time, and are left open for the chain's members.
std::string CallLine(const AuditRecord& record);
std::string ChangeLine(const AuditRecord& record, const char* change);  // that is about to be tried
std::string EventLine(const char* event, const std::string& members);

}  // namespace sigmill::server
