#include "server/audit/chained_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "base/openssl.h"
#include "base/status.h"
#include "base/text.h"

namespace sigmill::server {
namespace {

// The kept link is padded to this, so that each covers the one before.
constexpr size_t kKeptBytes = 128;

}  // namespace

std::string BesideLog(const std::string& log, const char* extension) {
  const std::filesystem::path path = log;
  std::error_code ignored;
  if (log.empty() || log == "-" || path.parent_path() == "/dev" || is_other(path, ignored))
    return "";
  return path.parent_path() / ("." + path.filename().string() + extension);
}

absl::Status ChainedFile::Start() {
  SIGMILL_RETURN_IF_ERROR(file_.Open());
  last_ = file_.found().value_or(Link());
  return absl::OkStatus();
}

absl::Status ChainedFile::KeepLastLink(std::string path) {
  const absl::Status opened = OpenKept(std::move(path));
  std::string text(kKeptBytes, ' ');
  std::ignore = pread(kept_.get(), text.data(), text.size(), 0);
  const std::optional<Link> link = Link::Of(Trimmed(text));
  if (!link && file_.found()) incidents_["chain_file_missing"] = "true";
  // If it is ahead of the log, lines have been taken away, and the chain is to show that.
  if (link && link->seq >= last_.seq) last_ = *link;
  return opened;
}

absl::Status ChainedFile::OpenKept(std::string path) {
  if (path.empty()) path = BesideLog(file_.path(), ".chain");
  if (path.empty()) return absl::OkStatus();
  Descriptor kept(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!kept) return FileError("write", path);
  if (flock(kept.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return absl::AlreadyExistsError("another server holds " + path);
  }
  kept_ = std::move(kept);
  return absl::OkStatus();
}

LogFile::FileState ChainedFile::Look() {
  const LogFile::FileState fate = file_.Look();
  if (fate == LogFile::FileState::kTruncated) incidents_["truncated"] = "true";
  return fate;
}

absl::Status ChainedFile::Prepare() {
  return Look() == LogFile::FileState::kMoved ? file_.Follow() : absl::OkStatus();
}

absl::Status ChainedFile::Append(std::span<std::string> lines, std::chrono::milliseconds timeout,
                                 std::optional<Finish> finish) {
  SIGMILL_RETURN_IF_ERROR(Prepare());
  for (const auto& [name, value] : incidents_) {
    absl::StrAppend(lines.data(), ",\"", name, "\":", value);
  }
  if (file_.unanchored()) absl::StrAppend(lines.data(), R"(,"previous":")", last_.hash, "\"");
  if (!file_.torn().empty()) {
    absl::StrAppend(lines.data(), R"(,"torn":")", Hex(Sha256(AsBytes(file_.torn()))), "\"");
  }
  std::string text;
  Link link = last_;
  for (std::string& line : lines) {
    if (finish) SIGMILL_RETURN_IF_ERROR((*finish)(link, line));
    link = link.Close(line);
    text.append(line).push_back('\n');
  }

  std::string_view unwritten = text;
  const absl::Status status = file_.Append(unwritten, timeout);
  const size_t written = lines.size() - std::ranges::count(unwritten, '\n');
  if (written == 0) return status;
  last_ = Link::Of(lines[written - 1]).value_or(last_);
  incidents_.clear();
  // If it was moved a moment before the write, whoever compresses it may have missed these lines.
  if (file_.regular() && Look() == LogFile::FileState::kMoved) {
    incidents_["copy"] = JsonString(text.substr(0, text.size() - unwritten.size()));
  }
  if (kept_) {
    std::string kept = last_.Ending();
    kept.resize(kKeptBytes, ' ');
    std::ignore = pwrite(kept_.get(), kept.data(), kept.size(), 0);  // or else the log itself tells
  }
  return status;
}

}  // namespace sigmill::server
