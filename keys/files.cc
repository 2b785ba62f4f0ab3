#include "keys/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>

#include "base/descriptor.h"
#include "base/status.h"
#include "base/text.h"

namespace sigmill::keys {

namespace fs = std::filesystem;

namespace {

absl::Status WriteThroughDraft(const fs::path& path, Bytes contents,
                               int (*place)(const char*, const char*), bool secret = true) {
  std::string draft = path.parent_path() / (std::string(kDraftPrefix) + "XXXXXX");
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return FileError("write", path);
  absl::Status status;
  if ((!secret && fchmod(file.get(), 0644) != 0) ||
      file.Write(AsText(contents)) != contents.size() || fsync(file.get()) != 0) {
    status = FileError("write", path);
  } else if (place(draft.c_str(), path.c_str()) != 0) {
    status = FileError("create", path);
  }
  unlink(draft.c_str());
  return status.ok() ? SyncDirectory(path.parent_path()) : status;
}

}  // namespace

absl::StatusOr<SecretBytes> ReadSmallFile(const fs::path& path, size_t limit) {
  const Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return ReadSmall(file, path, limit);
}

absl::StatusOr<SecretBytes> ReadSmall(const Descriptor& file, const std::string& name,
                                      size_t limit) {
  if (!file) return FileError("read", name);
  SecretBytes contents;
  for (size_t size = 0; size <= limit;) {
    if (size == contents.size()) contents.resize(4096 + 2 * size);
    const ssize_t got = file.Read(&contents[size], contents.size() - size);
    if (got < 0) return FileError("read", name);
    if (got == 0) {
      contents.resize(size);
      return contents;
    }
    size += got;
  }
  return absl::InvalidArgumentError(name + ": it is too large; the limit is " +
                                    std::to_string(limit >> 10) + " KiB");
}

absl::StatusOr<SecretBytes> ReadFirstLine(const fs::path& path) {
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes contents, ReadSmallFile(path));
  return FirstLine(contents, path);
}

absl::StatusOr<SecretBytes> FirstLine(Bytes contents, const std::string& name) {
  std::string_view line = WithoutBom(AsText(contents));
  if (IsWideText(line)) return absl::InvalidArgumentError(name + ": it is not in UTF-8");
  line = line.substr(0, line.find('\n'));
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.empty()) return absl::InvalidArgumentError(name + ": its first line is empty");
  return SecretBytes(line.begin(), line.end());
}

// Unlike rename, link never replaces a file.
absl::Status WriteNewFile(const fs::path& path, Bytes contents) {
  return WriteThroughDraft(path, contents, link);
}

absl::Status ReplaceFile(const fs::path& path, Bytes contents) {
  return WriteThroughDraft(path, contents, rename);
}

absl::Status ReplacePublicFile(const fs::path& path, std::string_view contents) {
  return WriteThroughDraft(path, AsBytes(contents), rename, false);
}

absl::Status CreateDirectory(const fs::path& directory) {
  std::error_code error;
  if (!fs::create_directories(directory, error) && !error) return absl::OkStatus();
  if (!error) fs::permissions(directory, fs::perms::owner_all, error);
  if (!error) return SyncDirectory(directory / "..");
  return absl::FailedPreconditionError("cannot create " + directory.string() + ": " +
                                       error.message());
}

bool IsWorldReadable(const fs::path& path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  return fs::is_regular_file(status) &&
         (status.permissions() & fs::perms::others_read) != fs::perms::none;
}

absl::Status RemoveFile(const fs::path& path) {
  if (unlink(path.c_str()) == 0) return SyncDirectory(path.parent_path());
  return errno == ENOENT ? absl::OkStatus() : FileError("remove", path);
}

absl::Status SyncDirectory(const fs::path& directory) {
  const Descriptor folder(open(directory.empty() ? "." : directory.c_str(), O_RDONLY | O_CLOEXEC));
  return folder && fsync(folder.get()) == 0 ? absl::OkStatus() : FileError("sync", directory);
}

}  // namespace sigmill::keys
