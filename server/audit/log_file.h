// The audit log's file, which may also be a pipe or standard output. It holds whole lines only, as
// far as the kind of file allows. Every call may block.
#pragma once

#include <fcntl.h>

#include <chrono>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "base/descriptor.h"
#include "server/audit/chain.h"

namespace sigmill::server {

class LogFile {
 public:
  LogFile(std::string path, bool sync) : path_(std::move(path)), sync_(sync) {}

  // Whether Open would succeed, without making the file.
  static absl::Status Check(const std::string& path);

  // If it fails, nothing is open: lines must not go on into a file that nobody looks at.
  absl::Status Open() { return Open(O_CREAT); }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool regular() const { return regular_; }

  // The link of the last line that it had when it was opened.
  [[nodiscard]] const std::optional<Link>& found() const { return found_; }

  // What others have done to the file since it was last looked at.
  enum class FileState : uint8_t { kIntact, kMoved, kTruncated };
  FileState Look();

  // Opens the file that has taken the place of one that was moved.
  absl::Status Follow();

  // Whether a reader of this file alone would lack the link that the next line follows.
  [[nodiscard]] bool unanchored() const { return unanchored_; }

  // The parts of lines that follow its last whole one, each with a line ending.
  [[nodiscard]] const std::string& torn() const { return torn_; }

  // Takes the lines that it has written off the front of `lines`. A pipe that has no room for
  // `timeout` counts as a full disk.
  absl::Status Append(std::string_view& lines, std::chrono::milliseconds timeout);

 private:
  size_t Put(std::string_view bytes, std::chrono::milliseconds timeout);
  bool TakeBack(size_t bytes);
  absl::Status Open(int create);
  void ReadEnd(size_t size);

  const std::string path_;
  const bool sync_;
  Descriptor file_;
  bool regular_ = false;
  std::pair<dev_t, ino_t> identity_ = {};
  off_t size_ = 0;  // at least, unless it has been truncated
  std::optional<Link> found_;
  bool unanchored_ = true;
  bool unended_ = false;  // a line ending is due
  std::string torn_;
};

}  // namespace sigmill::server
