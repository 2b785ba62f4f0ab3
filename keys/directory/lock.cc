#include "keys/directory/lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <thread>
#include <vector>

#include "base/status.h"
#include "keys/directory/layout.h"
#include "keys/files.h"

namespace sigmill::keys {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> EntriesOf(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  return entries;
}

absl::Status FinishDestroying(const fs::path& directory) {
  SIGMILL_ASSIGN_OR_RETURN(const auto files, ListKeyFiles(directory));
  for (const auto& [name, versions] : files) {
    for (const uint32_t version : versions) {
      std::error_code ignored;
      if (!fs::exists(directory / FileName(name, version, kDestroyedMark), ignored)) continue;
      SIGMILL_RETURN_IF_ERROR(RemoveFile(directory / FileName(name, version, kKeyFile)));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Descriptor> LockDirectory(const fs::path& directory, Timeout timeout) {
  using std::chrono::steady_clock;
  Descriptor lock(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock) return FileError("read the key directory", directory);
  if (access(directory.c_str(), W_OK) != 0) {
    return FileError("change the read-only key directory", directory);
  }
  const steady_clock::time_point start = steady_clock::now();
  while (TEMP_FAILURE_RETRY(flock(lock.get(), timeout ? LOCK_EX | LOCK_NB : LOCK_EX)) != 0) {
    if (errno != EWOULDBLOCK || !timeout) return FileError("lock", directory);
    if (steady_clock::now() > start + *timeout) {
      return absl::UnavailableError("another program is changing the key directory");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  SIGMILL_RETURN_IF_ERROR(CheckFormat(directory));
  for (const fs::path& entry : EntriesOf(directory)) {
    std::error_code ignored;
    if (entry.filename().string().starts_with(kDraftPrefix)) fs::remove_all(entry, ignored);
  }
  SIGMILL_RETURN_IF_ERROR(FinishRekey(directory));
  SIGMILL_RETURN_IF_ERROR(FinishDestroying(directory));
  return lock;
}

absl::StatusOr<Descriptor> LockDirectoryForReading(const fs::path& directory) {
  Descriptor lock(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock || TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_SH)) != 0)
    return FileError("lock", directory);
  return lock;
}

absl::Status FinishRekey(const fs::path& directory) {
  const fs::path folder = directory / kRekeyFolder;
  if (std::error_code ignored; !fs::exists(folder, ignored)) return absl::OkStatus();
  for (const fs::path& file : EntriesOf(folder)) {
    if (rename(file.c_str(), (directory / file.filename()).c_str()) != 0) {
      return FileError("move", file);
    }
  }
  SIGMILL_RETURN_IF_ERROR(SyncDirectory(directory));
  return rmdir(folder.c_str()) == 0 ? SyncDirectory(directory) : FileError("remove", folder);
}

}  // namespace sigmill::keys
