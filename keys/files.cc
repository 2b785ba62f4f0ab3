#include "keys/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>

#include "absl/cleanup/cleanup.h"

namespace sigmill::keys {
namespace {

// The largest key takes 7 KiB in PEM.
constexpr size_t kMaxKeyFileBytes = size_t{64} * 1024;

absl::Status Failed(const char* action, const std::filesystem::path& path) {
  return absl::ErrnoToStatus(errno, std::string("cannot ") + action + " " + path.string());
}

}  // namespace

absl::StatusOr<SecretBytes> ReadKeyFile(const std::filesystem::path& path) {
  const int file = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return Failed("read", path);
  const absl::Cleanup closer = [&] { close(file); };

  SecretBytes contents(kMaxKeyFileBytes);
  for (size_t size = 0; size < contents.size();) {
    const ssize_t got = read(file, &contents[size], contents.size() - size);
    if (got < 0 && errno != EINTR) return Failed("read", path);
    if (got == 0) {
      contents.resize(size);
      return contents;
    }
    if (got > 0) size += got;
  }
  return absl::InvalidArgumentError(path.string() + ": it is too large to be a key");
}

absl::Status WriteNewFile(const std::filesystem::path& path, Bytes contents) {
  std::string draft = path.parent_path() / ".draft-XXXXXX";  // readers skip hidden files
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) return Failed("write in", path.parent_path());
  const absl::Cleanup remover = [&] {
    close(file);
    unlink(draft.c_str());
  };
  while (!contents.empty()) {
    const ssize_t put = write(file, contents.data(), contents.size());
    if (put < 0 && errno != EINTR) return Failed("write", path);
    if (put > 0) contents = contents.subspan(put);
  }
  if (fsync(file) != 0) return Failed("write", path);
  // Unlike rename, link never replaces a file.
  if (link(draft.c_str(), path.c_str()) != 0) return Failed("create", path);

  const int folder = open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return Failed("sync", path.parent_path());
  const absl::Cleanup closer = [&] { close(folder); };
  return fsync(folder) == 0 ? absl::OkStatus() : Failed("sync", path.parent_path());
}

}  // namespace sigmill::keys
