// A manifest's text, in the format of coreutils' sha512sum.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace sigmill::cli {

using Sha512 = std::array<uint8_t, 64>;

void AddManifestLine(std::string& text, std::string_view path, const Sha512& digest);

// It points into the text, since that may fill much of the memory.
class Manifest {
 public:
  struct Line {
    [[nodiscard]] Sha512 digest() const;

    std::string_view path;  // from the tree's top
    const char* digits;
  };

  // It refuses a path that is listed twice, or that leaves the tree.
  static absl::StatusOr<Manifest> Parse(std::string_view text);

  // Sorted by path.
  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }

 private:
  absl::Status Add(std::string_view line);

  std::vector<Line> lines_;
  std::vector<std::unique_ptr<std::string>> unescaped_;  // paths
};

}  // namespace sigmill::cli
