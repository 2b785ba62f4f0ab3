// Walks the operands of sign and verify, and each directory in the order of its names.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/files/accounting.h"

namespace sigmill::cli {

// All that a directory holds is accounted for: as a file, as the signature of one, as excluded, or
// else as a step with a fault.
class FileWalk {
 public:
  struct Options {
    // Whether `signature_directory` can mirror these operands.
    [[nodiscard]] absl::Status Check(const std::vector<std::string>& operands) const;

    std::vector<std::string> excluded;  // patterns
    std::string signature_directory;    // without it, a signature lies beside its file
    std::string suffix = ".sig";
    bool signing = false;  // which uses up the drafts of signatures
  };

  struct Step {
    std::string path;
    std::string signature = {};
    absl::Status fault = {};            // INVALID_ARGUMENT unless a directory cannot be read
    std::optional<uint64_t> size = {};  // of a regular file
  };

  FileWalk(const std::vector<std::string>& operands, Options options);

  std::optional<Step> Next();

  [[nodiscard]] size_t excluded() const { return excluded_; }

 private:
  using Path = std::filesystem::path;
  using Listing = std::map<std::string, std::filesystem::directory_entry>;  // by name

  struct Pending : Step {
    Path operand = {};
  };

  [[nodiscard]] bool apart() const { return !options_.signature_directory.empty(); }
  [[nodiscard]] Path MirrorOf(const Path& path) const;
  [[nodiscard]] bool IsExcluded(const Path& path, const Path& operand) const {
    return Excludes(options_.excluded, path, operand);
  }
  [[nodiscard]] bool LiesInExcluded(const Path& operand) const;
  [[nodiscard]] std::optional<std::string> SignedBy(const std::string& signature) const;

  void Enter(const Pending& directory);
  Listing List(const Path& directory);
  void FindStrays(const Pending& directory, const Listing& items, const Listing& signatures);

  const Options options_;
  const Path root_;               // what the signatures' directory mirrors
  std::vector<Pending> pending_;  // the next one last
  size_t excluded_ = 0;
};

}  // namespace sigmill::cli
