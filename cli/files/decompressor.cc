#include "cli/files/decompressor.h"

#include <archive.h>

namespace sigmill::cli {

Decompressor::Decompressor() : reader_(archive_read_new(), archive_read_free) {}

absl::StatusOr<Decompressor> Decompressor::Open(int file) {
  constexpr size_t kBlockBytes = 64 << 10;
  Decompressor made;
  archive* const reader = made.reader_.get();
  for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_xz,
                             archive_read_support_filter_zstd, archive_read_support_filter_bzip2,
                             archive_read_support_format_raw, archive_read_support_format_empty}) {
    if (support(reader) != ARCHIVE_OK) return made.Fault();
  }
  if (archive_read_open_fd(reader, file, kBlockBytes) != ARCHIVE_OK) return made.Fault();
  archive_entry* entry = nullptr;
  const int found = archive_read_next_header(reader, &entry);
  made.empty_ = found == ARCHIVE_EOF;
  if (found != ARCHIVE_OK && !made.empty_) return made.Fault();
  return made;
}

absl::StatusOr<size_t> Decompressor::Read(std::span<char> into) {
  const la_ssize_t got = empty_ ? 0 : archive_read_data(reader_.get(), into.data(), into.size());
  if (got < 0) return Fault();
  return got;
}

absl::Status Decompressor::Fault() const {
  const char* const why = archive_error_string(reader_.get());
  return absl::DataLossError(std::string("it cannot be read: ") +
                             (why != nullptr ? why : "it is damaged"));
}

}  // namespace sigmill::cli
