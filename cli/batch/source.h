// What sign and verify read: files and trees, lines, or JSON Lines, as a sequence of entries.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/batch/entry.h"
#include "cli/batch/json_lines.h"
#include "cli/files/file_walk.h"

namespace sigmill::cli {

struct Entries {
  // The next entry, or nothing at the end. An error is one that ends all reading.
  std::function<absl::StatusOr<std::optional<Entry>>()> next;

  // Reads its file, or parses its line. This is most of the work, and any thread may do it.
  std::function<void(Entry&)> load;

  Progress::Measure measure;
};

struct Source {
  // Reads the list of files, if there is one, and settles what follows from the flags.
  absl::Status Prepare(bool signing);

  // With `raw_lines`, --jsonl is read as --lines, but without its blank lines, and so is --lines.
  // The source must outlive the result.
  [[nodiscard]] absl::StatusOr<Entries> Open(bool raw_lines = false) const;

  // All that it names.
  [[nodiscard]] std::vector<std::string> paths() const;

  // Whether it is one file, so that a flag may name its signature.
  [[nodiscard]] bool is_one_file() const;

  // Whether a signature comes wrapped up with its message. Such a thing is called a token here.
  [[nodiscard]] bool enveloped() const { return jws || dsse; }

  // One of these four.
  std::vector<std::string> files;
  std::optional<std::string> files_from;
  std::optional<std::string> lines;
  std::optional<std::string> jsonl;

  std::optional<std::string> manifest;  // of the one directory in `files`, or that lists them
  FileWalk::Options walk;
  JsonLines::Options json;

  // The form in which each entry is signed.
  std::string context;
  const PreHash* prehash = nullptr;
  bool jws = false;
  bool dsse = false;
  std::optional<std::string> payload_type;  // of a DSSE envelope
};

}  // namespace sigmill::cli
