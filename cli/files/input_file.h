// A file that the batch commands read. `-` is standard input.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "cli/files/decompressor.h"
#include "cli/files/file_stamp.h"

namespace sigmill::cli {

class Input {
 public:
  static constexpr size_t kMaxLineBytes = size_t{64} << 20;

  // Reading fails at the end of a file that has changed since this.
  static absl::StatusOr<Input> Open(const std::string& path);

  // For a reader that checks what it gets in another way.
  void AllowChanges() { may_change_ = true; }

  // Before any reading. There is then no Seek.
  void AllowCompression() { compressed_ = true; }

  // The next bytes, valid until the next call. Empty only at the end.
  absl::StatusOr<std::string_view> ReadSome();

  // Adds to `bytes` until it has more than `limit`, or the input ends.
  absl::Status ReadPast(size_t limit, std::string& bytes);

  // Has them read again. It goes only after ReadPast.
  void PutBack(std::string bytes);

  struct Line {
    std::string text;    // without its LF or CRLF, and the first without a UTF-8 BOM
    absl::Status fault;  // if it is too long; reading can go on
  };

  // Nothing at the end. Text in UTF-16 or UTF-32 is an error, since its lines would be cut in the
  // wrong places.
  absl::StatusOr<std::optional<Line>> ReadLine();
  absl::StatusOr<std::optional<Line>> ReadLineThatIsNotBlank();

  // Goes back to a position of a regular file, before which there were so many lines.
  absl::Status Seek(uint64_t position, size_t lines = 0);

  // To the start of a regular file that was opened by its name. It frees the buffers.
  absl::Status Rewind();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] size_t line_number() const { return line_number_; }
  [[nodiscard]] uint64_t position() const { return filled_ - (end_ - start_); }
  [[nodiscard]] std::optional<uint64_t> size() const;  // of a regular file

  // Such as "in.jsonl, line 3", for the line that was last read.
  [[nodiscard]] std::string place() const { return Place(name_, line_number_); }
  static std::string Place(const std::string& name, size_t line);

 private:
  Input(std::string name, Descriptor file)
      : name_(std::move(name)), file_(std::move(file)), stamp_(file_) {}

  // What is buffered, after reading more if that is nothing.
  absl::StatusOr<std::string_view> Peek();
  absl::StatusOr<size_t> Fill();

  std::string name_;
  Descriptor file_;
  FileStamp stamp_;
  bool may_change_ = false;
  bool compressed_ = false;
  std::optional<Decompressor> decompressor_;
  std::string buffer_;
  size_t start_ = 0;
  size_t end_ = 0;
  uint64_t filled_ = 0;
  bool ended_ = false;
  size_t line_number_ = 0;
};

}  // namespace sigmill::cli
