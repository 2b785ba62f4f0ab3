// One call from its arrival to its answer: who made it, what they may do, the engine's work for it,
// and its traces in the audit log and the metrics. Each reply of a stream is a call of its own.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "host/request.h"
#include "server/audit.h"
#include "server/backing.h"
#include "server/metrics.h"
#include "server/reloader.h"

namespace sigmill::server {

// What the transport knows of a call.
struct Origin {
  std::string peer;
  absl::StatusOr<std::optional<Sha256Digest>> token = std::nullopt;  // its hash
  std::string certificates;                                          // the client's chain, in PEM
  Clock::time_point deadline = Clock::time_point::max();
};

// A token decides if there is one, so that a proxy with a certificate can pass on its clients'.
absl::StatusOr<const Caller*> Identify(const Origin& origin, const State& state);

class Call {
 public:
  Call(const Backing& backing, Method method, std::shared_ptr<const Origin> origin);
  Call(const Call&) = delete;

  // One that was not concluded counts as cancelled.
  ~Call();

  // This comes first, and all but Conclude need it to have succeeded.
  absl::Status Authenticate();

  [[nodiscard]] const Caller& caller() const { return *caller_; }
  [[nodiscard]] const State& state() const { return *state_; }
  [[nodiscard]] const KeyRules& rules() const { return *rules_; }  // of the key that is used

  // The permission is checked before the key is looked up, so a refusal tells nothing of the key.
  absl::Status Require(Permission permission, const std::string& key);
  absl::StatusOr<const keys::KeyVersion*> UseKey(Permission permission, const std::string& key,
                                                 uint32_t version);
  absl::StatusOr<const keys::KeyVersion*> UseKeyToSign(const std::string& key, uint32_t version,
                                                       bool deterministic);
  absl::StatusOr<const keys::Key*> InspectKey(const std::string& key);  // with any permission

  // For each item, after UseKeyToSign.
  absl::Status MaySign(const Message& message);

  // For the audit log. The size of the request is noted first, and then its items as they pass.
  void NoteCount(size_t items) { record_.count = items; }
  void NoteItem(const absl::StatusOr<Message>& item);

  // Sheds a batch before its reply is built, which would take most of a refusal's time.
  absl::Status CheckRoom(size_t items, Algorithm algorithm);

  // As Engine::Submit, under the caller's quota. The request may not be empty.
  absl::Status Submit(Request request, Terms terms, std::function<void(const absl::Status&)> done);

  // Returns the status to answer with. Signatures may leave only if that is OK: their caller and
  // key are still allowed, and the audit log has the call.
  absl::Status Conclude(absl::Status status);

 private:
  absl::Status NameKey(const std::string& key);
  absl::StatusOr<const keys::KeyVersion*> FindKey(const std::string& key, uint32_t version,
                                                  keys::Use use);
  [[nodiscard]] uint64_t Account() const;
  [[nodiscard]] absl::Status StillAllowed() const;

  const Backing& backing_;
  const Method method_;
  const std::shared_ptr<const Origin> origin_;
  const std::shared_ptr<const State> state_;
  const Clock::time_point start_ = Clock::now();
  const Caller* caller_ = nullptr;
  const KeyRules* rules_ = nullptr;
  bool may_sign_ = false;
  bool may_sign_mu_ = false;
  bool signed_messages_ = false;
  bool concluded_ = false;
  AuditRecord record_;
};

}  // namespace sigmill::server
