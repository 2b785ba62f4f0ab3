// Tells whether a file has stood still while it was read. If not, what was read may be neither its
// old contents nor its new ones.
#pragma once

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <string>

#include "base/descriptor.h"

namespace sigmill::cli {

class FileStamp {
 public:
  // Before the first read.
  explicit FileStamp(const Descriptor& file) : before_(Of(file)) {}

  // 0 unless it is a regular file.
  [[nodiscard]] mode_t mode() const { return before_.back(); }

  // After the last. What is no regular file always passes.
  [[nodiscard]] absl::Status CheckUnchanged(const Descriptor& file, const std::string& name) const {
    if (Of(file) == before_) return absl::OkStatus();
    return absl::AbortedError(name + " has changed while it was read");
  }

 private:
  // A writer can set the time of modification back, but not that of the last change.
  using Stamp = std::array<int64_t, 4>;

  static Stamp Of(const Descriptor& file) {
    struct stat status = {};
    if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
    return {status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec, status.st_mode};
  }

  Stamp before_;
};

}  // namespace sigmill::cli
