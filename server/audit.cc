#include "server/audit.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <climits>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"

namespace sigmill::server {
namespace {

constexpr int kPipePatienceMs = 2000;

std::string StartOfLine() {
  return absl::FormatTime(R"({"time":"%Y-%m-%dT%H:%M:%E6SZ")", absl::Now(), absl::UTCTimeZone());
}

std::string Line(const AuditRecord& record) {
  std::string line = StartOfLine();
  const auto text = [&](const char* name, std::string_view value) {
    absl::StrAppend(&line, ",\"", name, "\":", value.empty() ? "null" : JsonString(value));
  };
  text("method", record.method);
  text("caller", record.caller);
  text("peer", record.peer);
  text("key", record.key);
  absl::StrAppend(&line, R"(,"key_version":)", record.key_version, R"(,"count":)", record.count,
                  R"(,"failed":)", record.failed);
  if (record.mu != 0) absl::StrAppend(&line, R"(,"mu":)", record.mu);
  if (record.deterministic) line += R"(,"deterministic":true)";
  text("outcome", absl::StatusCodeToString(record.outcome.code()));
  if (!record.outcome.ok()) text("error", std::string(record.outcome.message()));
  if (record.failed != 0) text("item_error", record.first_item_fault.ToString());
  for (const auto& digest : record.digests) {
    absl::StrAppend(&line, &digest == record.digests.data() ? R"(,"digests":[)" : ",",
                    digest ? "\"" + Hex(*digest) + "\"" : "null");
  }
  return line + (record.digests.empty() ? "}\n" : "]}\n");
}

}  // namespace

absl::StatusOr<std::unique_ptr<AuditLog>> AuditLog::Open(const Config& config) {
  std::unique_ptr<AuditLog> log(new AuditLog(config));
  if (log->enabled()) SIGMILL_RETURN_IF_ERROR(log->Reopen());
  return log;
}

absl::Status AuditLog::Check(const AuditOptions& options) {
  if (options.file.empty() || options.file == "-") return absl::OkStatus();
  if (access(options.file.c_str(), W_OK) == 0) return absl::OkStatus();
  const std::filesystem::path folder = std::filesystem::path(options.file).parent_path() / ".";
  if (errno == ENOENT && access(folder.c_str(), W_OK) == 0) return absl::OkStatus();
  return FileError("write the audit log", options.file);
}

absl::Status AuditLog::Reopen() {
  // O_NONBLOCK, or a pipe without a reader would hang the server here.
  const int flags =
      O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | (options_.sync ? O_DSYNC : 0);
  Descriptor file(options_.file == "-" ? dup(STDOUT_FILENO)
                                       : open(options_.file.c_str(), flags, 0600));
  if (!file) return FileError("write the audit log", options_.file);
  if (options_.file != "-") fcntl(file.get(), F_SETFL, O_APPEND);
  struct stat status = {};
  regular_ = fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode);
  file_ = std::move(file);
  return absl::OkStatus();
}

// A pipe whose reader has stopped counts as a full disk. To wait for it would hold up reloads and
// the server's stop.
size_t AuditLog::Put(std::string_view bytes) {
  if (regular_ || !file_) return file_.Write(bytes);
  size_t done = 0;
  for (size_t put = PIPE_BUF; put == PIPE_BUF && done < bytes.size(); done += put) {
    pollfd room = {file_.get(), POLLOUT, 0};
    errno = ETIMEDOUT;
    put = poll(&room, 1, failing_ ? 0 : kPipePatienceMs) == 1
              ? file_.Write(bytes.substr(done, PIPE_BUF))
              : 0;
  }
  return done;
}

absl::Status AuditLog::Append(const std::string& line) {
  struct stat status = {};
  if (regular_ && options_.file != "-" && fstat(file_.get(), &status) == 0 &&
      status.st_nlink == 0) {
    SIGMILL_RETURN_IF_ERROR(Reopen());  // it has been deleted
  }
  if (torn_ && Put("\n") == 1) torn_ = false;
  const size_t written = torn_ ? 0 : Put(line);
  if (written == line.size()) return absl::OkStatus();
  const absl::Status error = FileError("write the audit log", options_.file);
  if (written > 0) {  // take it back, unless another writer has added to the file since
    const off_t end = lseek(file_.get(), 0, SEEK_CUR);
    torn_ = end < 0 || lseek(file_.get(), 0, SEEK_END) != end ||
            ftruncate(file_.get(), end - static_cast<off_t>(written)) != 0;
    lseek(file_.get(), 0, SEEK_END);
  }
  return error;
}

void AuditLog::NoteFailure(const absl::Status& status) {
  if (failing_.exchange(true)) return;
  config_.engine.log(
      Severity::kError,
      absl::StrCat(status.message(), options_.required ? "; nothing is signed until it can be"
                                                       : "; signing goes on"));
}

// A gap in the log is marked in the log.
bool AuditLog::Resume() {
  const std::string line = absl::StrCat(StartOfLine(), R"(,"event":"resumed","lost_records":)",
                                        lost_ - lost_when_last_good_, "}\n");
  if (!Append(line).ok()) return false;
  lost_when_last_good_ = lost_;
  failing_ = false;
  config_.engine.log(Severity::kInfo, "the audit log can be written again");
  return true;
}

absl::Status AuditLog::MaySign() const {
  if (!failing_ || !options_.required) return absl::OkStatus();
  return absl::UnavailableError("the audit log cannot be written, so nothing is signed");
}

absl::Status AuditLog::Write(const AuditRecord& record) {
  const std::string line = Line(record);
  const std::lock_guard lock(mutex_);
  if (!failing_ || Resume()) {
    const absl::Status status = Append(line);
    if (status.ok()) return status;
    NoteFailure(status);
  }
  ++lost_;
  return MaySign();
}

void AuditLog::Maintain(bool force) {
  if (!enabled()) return;
  const std::lock_guard lock(mutex_);
  struct stat named = {};
  struct stat opened = {};
  if (options_.file != "-" &&
      (force || stat(options_.file.c_str(), &named) != 0 || fstat(file_.get(), &opened) != 0 ||
       named.st_ino != opened.st_ino || named.st_dev != opened.st_dev)) {
    if (const absl::Status status = Reopen(); !status.ok()) {
      file_ = Descriptor();  // lines must not go on into a file that nobody looks at
      return NoteFailure(status);
    }
  }
  if (failing_) Resume();
}

}  // namespace sigmill::server
