// The audit log: a JSON line for each call. docs/operations.md describes the members.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "server/config.h"

namespace sigmill::server {

struct AuditRecord {
  const char* method = "";
  std::string caller;
  std::string peer;
  std::string key;
  uint32_t key_version = 0;
  size_t count = 0;
  size_t mu = 0;
  bool deterministic = false;
  size_t failed = 0;
  absl::Status first_item_fault;
  absl::Status outcome;
  std::vector<std::optional<Sha256Digest>> digests;
};

class AuditLog {
 public:
  // `config` must outlive it.
  static absl::StatusOr<std::unique_ptr<AuditLog>> Open(const Config& config);

  // Whether Open would succeed, without making the file.
  static absl::Status Check(const AuditOptions& options);

  [[nodiscard]] bool enabled() const { return !options_.file.empty(); }
  [[nodiscard]] bool wants_digests() const { return options_.digests; }
  [[nodiscard]] bool failing() const { return failing_; }
  [[nodiscard]] uint64_t lost_records() const { return lost_; }

  // UNAVAILABLE while the log is required and cannot be written.
  [[nodiscard]] absl::Status MaySign() const;

  // The kernel has the line when this returns OK. Otherwise it is what MaySign would say.
  absl::Status Write(const AuditRecord& record);

  // Opens the file anew if it has been moved or with `force`, and tries a failing log again.
  void Maintain(bool force);

 private:
  explicit AuditLog(const Config& config) : config_(config), options_(config.audit) {}

  absl::Status Reopen();
  size_t Put(std::string_view bytes);
  absl::Status Append(const std::string& line);
  void NoteFailure(const absl::Status& status);
  bool Resume();

  const Config& config_;
  const AuditOptions& options_;
  std::mutex mutex_;
  Descriptor file_;
  bool regular_ = false;
  bool torn_ = false;  // the file ends in part of a line
  uint64_t lost_when_last_good_ = 0;
  std::atomic<bool> failing_ = false;
  std::atomic<uint64_t> lost_ = 0;
};

}  // namespace sigmill::server
