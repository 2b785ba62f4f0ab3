// The file beside a version that says when it was made, and on whose request.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace sigmill::keys {

struct Creation {
  // A file that is absent or damaged tells nothing, and stops no key.
  static Creation Read(const std::filesystem::path& file);
  [[nodiscard]] absl::Status Write(const std::filesystem::path& file) const;

  std::optional<absl::Time> time;
  std::string object_id = {};              // if PKCS#11 has made it
  std::vector<std::string> requests = {};  // hashes of those that made it, or activated it
};

}  // namespace sigmill::keys
