// The JSON Lines that sign and verify read and write. docs/cli.md describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cli/entries.h"

namespace sigmill::cli {

// The next line that is not blank.
absl::StatusOr<std::optional<std::string>> ReadJsonLine(Input& input);

// Fills in what a line of --jsonl gives. The id is taken even if the rest is faulty.
absl::Status ParseEntry(std::string_view line, Entry& entry);

// A line that sign wrote.
struct SignatureRecord {
  std::optional<std::string> id;
  std::string signature;
  uint32_t key_version = 0;
};
absl::Status ParseSignatureRecord(std::string_view line, SignatureRecord& record);

// Each of these ends in a newline. A key version of 0 is left out.
std::string SignatureLine(const std::string& id, const std::string& signature,
                          uint32_t key_version);
std::string SignatureFileLine(const std::string& id, const std::string& path, uint32_t key_version);
std::string ErrorLine(const std::string& id, const absl::Status& fault);
std::string VerdictLine(const std::string& id, bool valid, const absl::Status& fault);

}  // namespace sigmill::cli
