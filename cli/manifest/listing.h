// A manifest's text, in the format of coreutils' sha512sum. docs/cli.md describes what it adds.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace sigmill::cli {

using Sha512 = std::array<uint8_t, 64>;

// What an entry is, beside a file's contents.
struct Kind {
  bool operator==(const Kind&) const = default;

  [[nodiscard]] bool is_file() const { return words != "link" && words != "directory"; }
  [[nodiscard]] std::string Describe() const;

  // "link", "directory", or for a file those of executable, setuid and setgid that hold, with
  // commas.
  std::string words = {};
  std::string target = {};  // of a link
};

// The first line of a manifest that has each entry's kind.
inline constexpr std::string_view kManifestHeader = "#sigmill-manifest 2\n";

// A kind goes on a line that sha512sum takes for a comment.
void AddManifestEntry(std::string& text, std::string_view path, const Kind& kind,
                      const Sha512& digest);

// It points into the text, since that may fill much of the memory.
class Manifest {
 public:
  struct Line {
    [[nodiscard]] Sha512 digest() const;

    std::string_view path;  // from the tree's top
    const char* digits;     // null unless it is a file
  };

  // It refuses a path that is listed twice, or that leaves the tree.
  static absl::StatusOr<Manifest> Parse(std::string_view text);

  // Sorted by path.
  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }

  // A list from sha512sum or an earlier release has only files, and a link counts as its file.
  [[nodiscard]] bool has_kinds() const { return has_kinds_; }
  [[nodiscard]] const Kind& KindOf(std::string_view path) const;

 private:
  absl::Status Add(std::string_view line);
  absl::Status AddKind(std::string_view line);

  bool has_kinds_ = false;
  std::map<std::string, Kind, std::less<>> kinds_;  // of all but plain files

  std::vector<Line> lines_;
  std::vector<std::unique_ptr<std::string>> unescaped_;  // paths
};

}  // namespace sigmill::cli
