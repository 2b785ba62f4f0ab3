// What the lines of --jsonl give. See docs/cli.md.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "cli/batch/entry.h"

namespace sigmill::cli {

class JsonLines {
 public:
  struct Options {
    // With either of these two, the objects are someone else's, and no name means anything to us.
    std::optional<std::string> member = {};
    bool whole_line = false;

    bool base64 = false;                        // of `member`
    std::optional<std::string> id_member = {};  // which each line must then have
    bool context_given = false;                 // by a flag, which no line may then contradict
  };

  explicit JsonLines(Options options) : options_(std::move(options)) {}

  // Whether a file that starts with this line can be JSON Lines at all.
  static absl::Status CheckFirstLine(std::string_view line);

  // Fills in what a line gives. The id is taken even if the rest is faulty.
  absl::Status Parse(std::string_view line, Entry& entry) const;

 private:
  absl::Status ReadOurMembers(const JsonObject& object, Entry& entry) const;
  [[nodiscard]] absl::Status CheckAllCovered(const JsonObject& object) const;

  const Options options_;
};

// The refusal of a line that has this member beside its message.
absl::Status NotCovered(const std::string& name, const char* advice);

// A number is kept as it was written.
absl::StatusOr<std::optional<std::string>> IdOf(const JsonObject& object, const std::string& name);

}  // namespace sigmill::cli
