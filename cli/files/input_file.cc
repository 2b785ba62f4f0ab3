#include "cli/files/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"

namespace sigmill::cli {

absl::StatusOr<Input> Input::Open(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : path;
  Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return FileError("read", name);
  return Input(name, std::move(file));
}

absl::StatusOr<size_t> Input::Fill() {
  if (!compressed_) {
    const ssize_t got = file_.Read(buffer_.data(), buffer_.size());
    if (got < 0) return FileError("read", name_);
    return got;
  }
  if (!decompressor_) {
    absl::StatusOr<Decompressor> opened = Decompressor::Open(file_.get());
    SIGMILL_RETURN_IF_ERROR(At(name_, opened.status()));
    decompressor_ = *std::move(opened);
  }
  absl::StatusOr<size_t> got = decompressor_->Read(buffer_);
  SIGMILL_RETURN_IF_ERROR(At(name_, got.status()));
  return got;
}

absl::StatusOr<std::string_view> Input::Peek() {
  if (start_ == end_ && !ended_) {
    // It grows with the file, so that small files cost little, up to what stays in the cache.
    buffer_.resize(std::clamp<uint64_t>(4 * filled_, 4096, 128 << 10));
    SIGMILL_ASSIGN_OR_RETURN(const size_t got, Fill());
    if (got == 0 && !may_change_) SIGMILL_RETURN_IF_ERROR(stamp_.CheckUnchanged(file_, name_));
    start_ = 0;
    end_ = got;
    filled_ += got;
    ended_ = got == 0;
  }
  return std::string_view(buffer_).substr(start_, end_ - start_);
}

absl::StatusOr<std::string_view> Input::ReadSome() {
  absl::StatusOr<std::string_view> bytes = Peek();
  start_ = end_;
  return bytes;
}

absl::Status Input::ReadPast(size_t limit, std::string& bytes) {
  while (bytes.size() <= limit && !ended_) {
    SIGMILL_ASSIGN_OR_RETURN(const std::string_view more, ReadSome());
    bytes += more;
  }
  return absl::OkStatus();
}

void Input::PutBack(std::string bytes) {
  buffer_ = std::move(bytes);
  start_ = 0;
  end_ = buffer_.size();
  ended_ = false;
}

absl::StatusOr<std::optional<Input::Line>> Input::ReadLine() {
  std::string text;
  while (!ended_) {
    SIGMILL_ASSIGN_OR_RETURN(const std::string_view more, Peek());
    const size_t feed = more.find('\n');
    const size_t size = feed == std::string_view::npos ? more.size() : feed + 1;
    if (line_number_ == 0 && text.size() < 4 && IsWideText(text + std::string(more.substr(0, 4)))) {
      return absl::InvalidArgumentError(name_ + " is in UTF-16 or UTF-32; convert it to UTF-8");
    }
    if (text.size() <= kMaxLineBytes) text += more.substr(0, size);
    start_ += size;
    if (feed != std::string_view::npos) break;
  }
  if (line_number_ == 0) {
    text.erase(0, text.size() - WithoutBom(text).size());
    if (!text.ends_with('\n') && Trimmed(text).find('\r') != std::string_view::npos) {
      return absl::InvalidArgumentError(
          name_ + " has CRs but no LF, and only an LF ends a line; `tr '\\r' '\\n'` converts it");
    }
  }
  if (text.empty()) return std::nullopt;
  ++line_number_;
  if (text.size() > kMaxLineBytes) {
    return Line{"", absl::InvalidArgumentError(place() + ": it is over 64 MiB; sign it as a file")};
  }
  if (text.ends_with('\n')) text.resize(text.size() - (text.ends_with("\r\n") ? 2 : 1));
  return Line{std::move(text), {}};
}

absl::StatusOr<std::optional<Input::Line>> Input::ReadLineThatIsNotBlank() {
  while (true) {
    SIGMILL_ASSIGN_OR_RETURN(std::optional<Line> line, ReadLine());
    if (!line || !line->fault.ok() || line->text.find_first_not_of(" \t\r") != std::string::npos) {
      return line;
    }
  }
}

absl::Status Input::Seek(uint64_t position, size_t lines) {
  line_number_ = lines;
  if (position == this->position()) return absl::OkStatus();
  if (lseek(file_.get(), static_cast<off_t>(position - filled_), SEEK_CUR) < 0) {
    return FileError("go back in", name_);
  }
  start_ = end_ = 0;
  filled_ = position;
  ended_ = false;
  return absl::OkStatus();
}

absl::Status Input::Rewind() {
  decompressor_.reset();
  PutBack("");
  buffer_.shrink_to_fit();
  filled_ = line_number_ = 0;
  return lseek(file_.get(), 0, SEEK_SET) == 0 ? absl::OkStatus() : FileError("go back in", name_);
}

std::optional<uint64_t> Input::size() const {
  struct stat status = {};
  if (fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

std::string Input::Place(const std::string& name, size_t line) {
  return absl::StrCat(name, ", line ", line);
}

}  // namespace sigmill::cli
