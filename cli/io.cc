#include "cli/io.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace sigmill::cli {
namespace {

namespace fs = std::filesystem;

File Borrow(FILE* stream) {
  return {stream, [](FILE*) { return 0; }};
}

// errno alone must not read as "the server is unavailable".
absl::Status FileError(const std::string& what) {
  return absl::FailedPreconditionError(absl::ErrnoToStatus(errno, what).message());
}

// A byte order mark, or ASCII with a zero beside each character.
bool IsWideText(std::string_view line) {
  if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")) return true;
  if (line.size() < 3) return false;
  for (size_t i = 1; i < line.size(); ++i) {
    if ((line[i] == 0) == (line[i - 1] == 0)) return line.starts_with({"\0\0\xFE\xFF", 4});
  }
  return true;
}

}  // namespace

absl::StatusOr<Input> Input::Open(const std::string& path) {
  if (path == "-") return Input("standard input", Borrow(stdin));
  Input input(path, File(std::fopen(path.c_str(), "rbe"), std::fclose));
  if (input.file_ == nullptr) return input.Failed();
  return input;
}

absl::Status Input::Failed() const { return FileError("cannot read " + name_); }

absl::StatusOr<std::string> Input::Read(size_t limit) {
  std::string bytes;
  for (size_t step = 4096; bytes.size() < limit && std::feof(file_.get()) == 0; step *= 4) {
    const size_t have = bytes.size();
    bytes.resize(std::min(limit, have + step));
    bytes.resize(have + std::fread(&bytes[have], 1, bytes.size() - have, file_.get()));
    if (std::ferror(file_.get()) != 0) return Failed();
  }
  return bytes;
}

absl::StatusOr<std::optional<std::string>> Input::ReadLine() {
  char* buffer = line_.release();
  const ssize_t size = getline(&buffer, &line_capacity_, file_.get());
  line_.reset(buffer);
  if (size < 0) {
    if (std::feof(file_.get()) == 0) return Failed();
    return std::nullopt;
  }
  std::string_view line(buffer, size);
  if (++line_number_ == 1) {
    if (IsWideText(line)) {
      return absl::InvalidArgumentError(name_ + " is in UTF-16 or UTF-32; convert it to UTF-8");
    }
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    if (line.empty()) return std::nullopt;
  }
  if (line.ends_with('\n')) line.remove_suffix(line.ends_with("\r\n") ? 2 : 1);
  return std::string(line);
}

std::string Input::place() const { return absl::StrCat(name_, ", line ", line_number_); }

absl::StatusOr<Output> Output::Open(const std::string& path, Path origin) {
  if (path == "-") return Output("standard output", "", Borrow(stdout));
  static std::atomic<uint64_t> drafts = 0;
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  std::string draft;
  if (origin == Path::kDerived || !fs::exists(status) || fs::is_regular_file(status)) {
    draft = fs::path(path).parent_path() / absl::StrCat(".", getpid(), "-", drafts++, kDraftSuffix);
  }
  File file(draft.empty() ? std::fopen(path.c_str(), "wbe") : std::fopen(draft.c_str(), "wbxe"),
            std::fclose);
  Output output(path, draft, std::move(file));
  if (output.file_ == nullptr) return output.Failed();
  if (fs::is_regular_file(status)) fs::permissions(draft, status.permissions(), ignored);
  return output;
}

absl::Status Output::WriteWhole(const std::string& path, std::string_view contents, Path origin) {
  SIGMILL_ASSIGN_OR_RETURN(Output output, Open(path, origin));
  SIGMILL_RETURN_IF_ERROR(output.Write(contents));
  return output.Commit();
}

Output::~Output() {
  if (file_ != nullptr && !draft_.empty()) unlink(draft_.c_str());
}

absl::Status Output::Failed() const { return FileError("cannot write " + path_); }

absl::Status Output::Write(std::string_view bytes) {
  if (bytes.empty()) return absl::OkStatus();
  const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size();
  return written && std::fflush(file_.get()) == 0 ? absl::OkStatus() : Failed();
}

absl::Status Output::Commit() {
  if (!draft_.empty() && std::rename(draft_.c_str(), path_.c_str()) != 0) return Failed();
  const auto close = file_.get_deleter();
  return close(file_.release()) == 0 ? absl::OkStatus() : Failed();
}

}  // namespace sigmill::cli
