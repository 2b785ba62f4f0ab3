// The INPUT of sign and verify, as a sequence of entries.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cli/commands.h"
#include "cli/entry.h"

namespace sigmill::cli {

struct Entries {
  // The next entry, or nothing at the end. An error is one that ends all reading.
  std::function<absl::StatusOr<std::optional<Entry>>()> next;
  Progress::Measure measure;
};

// With `raw_lines`, --jsonl is read as --lines, but without its blank lines, and so is --lines.
absl::StatusOr<Entries> OpenEntries(const Arguments& arguments, bool raw_lines = false);

// Whether the input is one file, so that a flag may name its signature.
bool IsOneFile(const Arguments& arguments);

// What the name of a file's signature adds to the file's.
inline std::string SignatureSuffix(const Arguments& arguments) {
  return arguments.jws ? ".jws" : ".sig";
}

}  // namespace sigmill::cli
