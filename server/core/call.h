// One call, from its arrival to its answer. Every door takes it through the same three steps:
//
//   1. Admit:    Identify, and then the Admit function for what is asked.
//   2. Sign:     add the items to the work that this gave, and Run.
//   3. Release:  with any outcome, just before the answer is written.
//
// No step blocks. A door that fails at one goes straight to Release. Each reply of a stream is a
// call of its own.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/core/core.h"
#include "server/core/work.h"

namespace sigmill::server {

// The door's thread, on which a call takes all of its steps.
class Executor {
 public:
  // From any thread. The task runs later, and never inside this call.
  virtual void Post(std::function<void()> task) = 0;

  // From its own thread: for a task that is quick as a rule, but may block for ever. It runs after
  // those that are posted. If it does block, the executor goes on without that thread. It is
  // called only where may_block() is true.
  virtual void RunBlocking(std::function<void()> task) { Post(std::move(task)); }
  [[nodiscard]] virtual bool may_block() const { return false; }

 protected:
  ~Executor() = default;
};

// About what it takes to describe one key or version in a reply, without its public key.
inline constexpr size_t kBytesToDescribe = 1024;

class Call {
 public:
  // Called once, on the executor. The call must live until then.
  using Next = std::function<void(const absl::Status&)>;

  Call(Core& core, Executor& executor, Method method, std::shared_ptr<const Origin> origin)
      : core_(core), executor_(executor), method_(method), origin_(std::move(origin)) {}
  Call(const Call&) = delete;

  // One that was not released counts as cancelled.
  ~Call();

  // 1. Admit. What these return lives as long as the call. `items` is how many were sent.

  // It needs nothing of the request, so a stranger's is never parsed.
  absl::Status Identify();

  // After Identify. A door asks it for what the request will take, before parsing that.
  Memory::Lease& memory() { return memory_.value(); }

  absl::StatusOr<Signing*> AdmitSigning(const KeyName& key, bool deterministic, size_t items);
  absl::StatusOr<Issuing*> AdmitIssuing(const KeyName& key, const std::string& type, size_t items);
  absl::StatusOr<Verifying*> AdmitVerifying(const KeyName& key, size_t items);
  absl::StatusOr<Verifying*> AdmitVerifying(Bytes public_key, size_t items);
  absl::StatusOr<const keys::KeyVersion*> AdmitPublicKey(const KeyName& key);
  absl::StatusOr<const keys::Key*> AdmitWholeKey(Permission permission, const std::string& key);
  absl::StatusOr<const keys::Key*> AdmitDescribing(const std::string& key);
  absl::StatusOr<const keys::KeyVersion*> AdmitDescribing(const KeyName& key);

  // In the order of their names, from after that one.
  using Listed = std::pair<const std::string, keys::Key>;
  [[nodiscard]] std::vector<const Listed*> AdmitListing(const std::string& after = "") const;

  // Run makes the change, and fills in what this returns.
  absl::StatusOr<const keys::Changed*> AdmitChange(keys::Change change);

  [[nodiscard]] const Access& access() const { return access_.value(); }
  [[nodiscard]] const KeyRules& RulesOf(const std::string& key) const {
    return access_->state().policy->RulesOf(key);
  }

  // Sheds a batch that Run would shed, before the door spends most of a refusal's time on its
  // reply. It adds that reply to memory().
  absl::Status CheckRoom(const Signing& signing, size_t reply_bytes);

  // For a reply that grows with the keys or their versions, and takes about `bytes` to build. It
  // adds those to memory(). If they are many, `build` runs only in Run, and on no serving thread.
  absl::Status BuildReply(size_t bytes, std::function<void()> build);

  // 2. Sign, or do what else was admitted, under the caller's quota. The core sets the
  // caller and deadline.

  struct Admitted {
    Call* call;
    Scheduling scheduling;
    Next next;
  };

  // For calls of one core that came together. They share each lock, and then the engine's lanes.
  static void Run(std::span<Admitted> group);
  void Run(Scheduling scheduling, Next next);

  // For a door that can make its client wait. If the queue is full, nothing has happened, and this
  // says when to try again.
  std::optional<std::chrono::milliseconds> RunUnlessFull(Scheduling scheduling, Next next);

  // 3. Release. `next` gets the status to answer with, and must write the answer at once. It is OK
  // only if the work would still be admitted now and, for signatures, the audit log has its line.
  // Otherwise the signatures have been zeroed. `next` may destroy the call.

  void Release(absl::Status outcome, Next next);

  // In `next`. The door keeps this until the reply has left, so that sending is timed too.
  class Sending {
   public:
    Sending(const Call& call, size_t reply_bytes);
    Sending(const Sending&) = delete;
    ~Sending();

   private:
    Sharded<Counts>* const counts_;  // null unless the call has signed or verified
    StageTimes stages_;
    const Clock::time_point since_;
    const size_t bytes_;
    const size_t connection_;
  };

 private:
  void NoteKey(const KeyName& key);
  template <class Kind, class... Arguments>
  Kind* Begin(const Arguments&... arguments);
  [[nodiscard]] Scheduling OwnScheduling(Scheduling scheduling) const;
  static void Submit(std::span<Admitted> group,
                     absl::FunctionRef<void(Admitted&, const absl::Status&)> full);
  std::optional<Submission> Prepare(Admitted& admitted);
  void SendChange(const Admitted& admitted);
  absl::Status MakeChange();
  void RunOn(TaskThread& thread, const Admitted& admitted, std::function<absl::Status()> task);
  absl::Status Charge();
  void Refund(size_t signatures);
  void Proceed(const absl::Status& status, Next next);
  [[nodiscard]] absl::Status Readmit() const;
  void Log(const absl::Status& outcome, AuditLog::Then then,
           std::optional<AuditLog::InlineRunner> run_inline = std::nullopt);
  void EndStage(Stage stage);
  void Count(const absl::Status& outcome);
  void Answer(const absl::Status& logged, const Next& next);

  Core& core_;
  Executor& executor_;
  const Method method_;
  const std::shared_ptr<const Origin> origin_;
  const Clock::time_point start_ = Clock::now();
  std::optional<Access> access_;  // as it was at admission
  uint64_t account_ = 0;
  std::optional<Memory::Lease> memory_;
  std::unique_ptr<Work> work_;
  struct Changing {
    keys::Change asked;
    keys::Changed result = {};
  };
  std::unique_ptr<Changing> change_;
  std::function<void()> build_reply_;
  bool signs_ = false;    // the engine has been given something to sign
  size_t submitted_ = 0;  // items
  StageTimes stages_ = {};
  Clock::time_point timed_until_ = start_;
  bool released_ = false;
  AuditRecord record_;
};

}  // namespace sigmill::server
