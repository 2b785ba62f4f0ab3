#include "server/audit/log_file.h"

#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <thread>

#include "base/text.h"

namespace sigmill::server {
namespace {

absl::Status CannotWrite(const std::string& path) { return FileError("write the audit log", path); }

}  // namespace

absl::Status LogFile::Check(const std::string& path) {
  if (path == "-") return absl::OkStatus();
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    errno = EISDIR;
    return CannotWrite(path);
  }
  if (access(path.c_str(), W_OK) == 0) return absl::OkStatus();
  const std::filesystem::path folder = std::filesystem::path(path).parent_path() / ".";
  if (errno == ENOENT && access(folder.c_str(), W_OK) == 0) return absl::OkStatus();
  return CannotWrite(path);
}

absl::Status LogFile::Open(int create) {
  // O_NONBLOCK, or a pipe without a reader would hang here.
  const int flags = O_WRONLY | O_APPEND | create | O_CLOEXEC | O_NONBLOCK | (sync_ ? O_DSYNC : 0);
  Descriptor file(path_ == "-" ? dup(STDOUT_FILENO) : open(path_.c_str(), flags, 0600));
  const absl::Status opened = file ? absl::OkStatus() : CannotWrite(path_);
  const bool was_open(std::exchange(file_, std::move(file)));
  if (path_ != "-") fcntl(file_.get(), F_SETFL, O_APPEND);
  struct stat status = {};
  regular_ = fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode);
  const std::pair identity(status.st_dev, status.st_ino);
  // The number of a file that was deleted may have been given to the new one.
  if (file_ && (std::exchange(identity_, identity) != identity || (regular_ && !was_open)))
    ReadEnd(regular_ ? status.st_size : 0);
  return opened;
}

// logrotate makes the new file and then sets its owner. If it finds one there, it moves that aside.
absl::Status LogFile::Follow() {
  for (int tries = file_ ? 50 : 0; tries > 0; --tries) {
    if (Open(0).ok()) return absl::OkStatus();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return Open();
}

// A server that was killed may have left part of a line.
void LogFile::ReadEnd(size_t size) {
  constexpr size_t kLongestLine = size_t{32} << 20;
  const Descriptor file(
      size == 0 ? -1 : open(path_ == "-" ? "/dev/stdout" : path_.c_str(), O_RDONLY | O_CLOEXEC));
  std::string end;
  for (size_t wanted = 4096; file && end.size() < std::min(size, kLongestLine); wanted *= 16) {
    end.assign(std::min({wanted, size, kLongestLine}), '\n');
    std::ignore = pread(file.get(), end.data(), end.size(), static_cast<off_t>(size - end.size()));
    if (std::ranges::count(end, '\n') >= 2) break;
  }
  const std::string_view whole = std::string_view(end).substr(0, end.rfind('\n') + 1);
  const std::string rest = end.substr(whole.size());
  size_ = static_cast<off_t>(size);
  unended_ = !rest.empty();
  found_ = Link::Of(rest);
  torn_ = unended_ && !found_ ? rest + "\n" : "";
  if (!found_) found_ = Link::Of(Trimmed(whole));
  unanchored_ = !found_;
}

LogFile::FileState LogFile::Look() {
  struct stat status = {};
  if (!file_ || (path_ == "-" ? fstat(file_.get(), &status) : stat(path_.c_str(), &status)) != 0 ||
      std::pair(status.st_dev, status.st_ino) != identity_) {
    return FileState::kMoved;
  }
  if (!regular_ || status.st_size >= size_) return FileState::kIntact;
  ReadEnd(status.st_size);
  unanchored_ = true;
  return FileState::kTruncated;
}

size_t LogFile::Put(std::string_view bytes, std::chrono::milliseconds timeout) {
  size_t done = 0;
  if (regular_ || !file_) {
    done = file_.Write(bytes);
    size_ += static_cast<off_t>(done);
    return done;
  }
  for (size_t put = PIPE_BUF; put == PIPE_BUF && done < bytes.size(); done += put) {
    pollfd room = {file_.get(), POLLOUT, 0};
    errno = ETIMEDOUT;
    put = poll(&room, 1, static_cast<int>(timeout.count())) == 1
              ? file_.Write(bytes.substr(done, PIPE_BUF))
              : 0;
  }
  return done;
}

// It cannot if another writer has added to the file since.
bool LogFile::TakeBack(size_t bytes) {
  const off_t end = lseek(file_.get(), 0, SEEK_CUR);
  const bool taken = end >= 0 && lseek(file_.get(), 0, SEEK_END) == end &&
                     ftruncate(file_.get(), end - static_cast<off_t>(bytes)) == 0;
  lseek(file_.get(), 0, SEEK_END);
  if (taken) size_ -= static_cast<off_t>(bytes);
  return taken;
}

absl::Status LogFile::Append(std::string_view& lines, std::chrono::milliseconds timeout) {
  if (unended_ && Put("\n", timeout) == 1) unended_ = false;
  size_t written = unended_ ? 0 : Put(lines, timeout);
  const absl::Status outcome = written == lines.size() ? absl::OkStatus() : CannotWrite(path_);
  if (written > 0 && written < lines.size() && lines[written] == '\n') {
    unended_ = true;  // and that is all that the line lacks
    ++written;
  }
  const size_t whole = lines.substr(0, written).rfind('\n') + 1;  // 0 if there is none
  if (whole > 0) {
    unanchored_ = false;
    torn_.clear();
  }
  if (written > whole && !TakeBack(written - whole)) {
    unended_ = true;
    torn_.append(lines, whole, written - whole).push_back('\n');
  }
  lines.remove_prefix(whole);
  return outcome;
}

}  // namespace sigmill::server
