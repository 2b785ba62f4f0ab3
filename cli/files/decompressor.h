// Reads a file that gzip, xz, zstd or bzip2 has compressed, or none of them.
#pragma once

#include <memory>
#include <span>

#include "absl/status/statusor.h"

struct archive;

namespace sigmill::cli {

class Decompressor {
 public:
  // It does not close the file.
  static absl::StatusOr<Decompressor> Open(int file);

  // 0 only at the end.
  absl::StatusOr<size_t> Read(std::span<char> into);

 private:
  Decompressor();

  [[nodiscard]] absl::Status Fault() const;

  std::unique_ptr<archive, int (*)(archive*)> reader_;
  bool empty_ = false;
};

}  // namespace sigmill::cli
