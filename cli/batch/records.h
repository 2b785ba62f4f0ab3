// The records that sign and verify write, and the signatures that they read back.
// See docs/cli.md.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cli/batch/entry.h"

namespace sigmill::cli {

struct VerdictRecord {
  bool valid = false;
  std::string error = {};

  // Which key verified, where several could have.
  std::string kid = {};
  uint32_t key_version = 0;
};

// The line may also be a bare signature or token, which has no id.
absl::Status ParseSignatureRecord(std::string_view line, bool jws, SignatureRecord& record);

// The same for a token that is checked by itself. Its record may hold nothing that could be taken
// for signed.
absl::Status ParseLoneToken(std::string_view line, SignatureRecord& record);

// INVALID_ARGUMENT if it can be read, but holds no signature.
absl::Status ReadSignatureFile(const std::string& path, bool jws, SignatureRecord& record);

// Each of these adds a line to `out`. A key version of 0 is left out.
void AddSignedLine(std::string& out, const std::string& id, Bytes signature, uint32_t key_version);
void AddTokenLine(std::string& out, const std::string& id, const std::string& token,
                  uint32_t key_version);
void AddFileLine(std::string& out, const std::string& id, const std::string& path,
                 uint32_t key_version);
void AddErrorLine(std::string& out, const std::string& id, const absl::Status& fault);
void AddVerdictLine(std::string& out, const std::string& id, const VerdictRecord& verdict);

}  // namespace sigmill::cli
