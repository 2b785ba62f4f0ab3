// The files that the batch commands read and write. `-` is standard input or output.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace sigmill::cli {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

class Input {
 public:
  static absl::StatusOr<Input> Open(const std::string& path);

  // Fewer than `limit` bytes only at the end.
  absl::StatusOr<std::string> Read(size_t limit);

  // Without its LF or CRLF, and the first without a UTF-8 BOM. Empty at the end. Text in UTF-16 or
  // UTF-32 is an error, since its lines would be cut in the wrong places.
  absl::StatusOr<std::optional<std::string>> ReadLine();

  [[nodiscard]] size_t line_number() const { return line_number_; }

  // Such as "in.jsonl, line 3", for the line that was last read.
  [[nodiscard]] std::string place() const;

 private:
  Input(std::string name, File file) : name_(std::move(name)), file_(std::move(file)) {}
  [[nodiscard]] absl::Status Failed() const;

  std::string name_;
  File file_;
  size_t line_number_ = 0;
  std::unique_ptr<char, void (*)(void*)> line_{nullptr, std::free};
  size_t line_capacity_ = 0;
};

// A regular file appears, or replaces the old one, only at Commit.
class Output {
 public:
  // A link, pipe or device is written through if the user named it, and otherwise replaced: an
  // unpacked archive must not be able to aim FILE.sig at another file.
  enum class Path : uint8_t { kNamed, kDerived };
  static absl::StatusOr<Output> Open(const std::string& path, Path origin = Path::kNamed);
  static absl::Status WriteWhole(const std::string& path, std::string_view contents,
                                 Path origin = Path::kNamed);

  // The names of files that are not committed yet end in this.
  static constexpr char kDraftSuffix[] = ".sigmill-draft";

  Output(Output&&) = default;
  ~Output();

  absl::Status Write(std::string_view bytes);
  absl::Status Commit();

 private:
  Output(std::string path, std::string draft, File file)
      : path_(std::move(path)), draft_(std::move(draft)), file_(std::move(file)) {}
  [[nodiscard]] absl::Status Failed() const;

  std::string path_;
  std::string draft_;  // empty if the output is written in place
  File file_;
};

}  // namespace sigmill::cli
