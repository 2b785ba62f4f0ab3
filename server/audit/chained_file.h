// The audit log's file, with each line linked to the last one that was written.
//
// The log may be moved away while no server runs, so the last link is also kept in a small file of
// its own. Every call may block, and is for one thread at a time.
#pragma once

#include <map>
#include <span>

#include "absl/functional/function_ref.h"
#include "server/audit/chain.h"
#include "server/audit/log_file.h"

namespace sigmill::server {

// The hidden file of that extension beside a log. Empty unless the log is an ordinary file.
std::string BesideLog(const std::string& log, const char* extension);

class ChainedFile {
 public:
  ChainedFile(std::string path, bool sync) : file_(std::move(path), sync) {}

  // Opens the log, and finds where its chain ends.
  absl::Status Start();

  // After Start. Without `path`, the place is beside a log that is an ordinary file. If another
  // server has that place, the error is ALREADY_EXISTS.
  absl::Status KeepLastLink(std::string path);

  absl::Status Reopen() { return file_.Open(); }
  [[nodiscard]] uint64_t seq() const { return last_.seq; }

  // Sees to it that the open file is still the log. Append does so too.
  absl::Status Prepare();

  // Whether something has befallen the file, which the next line will put on record.
  [[nodiscard]] bool has_incident() const { return !incidents_.empty(); }

  // It may add members to a line that is still open, and is given the link that this follows.
  using Finish = absl::FunctionRef<absl::Status(const Link& previous, std::string& open)>;

  // Each line lacks its closing brace, and is used up. seq() tells how many were written.
  absl::Status Append(std::span<std::string> lines, std::chrono::milliseconds timeout,
                      std::optional<Finish> finish = std::nullopt);

 private:
  LogFile::FileState Look();
  absl::Status OpenKept(std::string path);

  LogFile file_;
  Link last_;
  Descriptor kept_;
  std::map<std::string, std::string> incidents_;  // members for the next line, with their values
};

}  // namespace sigmill::server
