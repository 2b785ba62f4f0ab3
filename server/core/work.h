// The items of a call that has been admitted. A door adds them one by one, and a fault in one costs
// only that item. What they point to must outlive the call.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "absl/time/clock.h"
#include "base/hasher.h"
#include "server/audit/record.h"
#include "server/core/rules/access.h"

namespace sigmill::server {

class Work {
 public:
  virtual ~Work() = default;

  // What holds for any item, under any key.
  static absl::Status Check(const absl::StatusOr<Message>& item);

 protected:
  Work(AuditRecord& record, bool digests) : record_(record), digests_(digests) {}

  // Enters an item in the audit record, and returns `verdict`.
  absl::Status RecordItem(const absl::StatusOr<Message>& item, absl::Status verdict);
  void RecordValidItems(std::span<const Message> items);

  AuditRecord& record_;

 private:
  friend class Call;

  virtual std::optional<Request> ForEngine() = 0;  // nothing if no item needs it

  // Once the engine has done that. Returns whether there is more for it.
  virtual bool TakeOutcome(const Outcome& outcome) = 0;

  // Whether all that was admitted would be admitted under `now` too, and under the same key pair.
  [[nodiscard]] virtual absl::Status Readmit(const Access& now) const = 0;

  // Destroys the results.
  virtual void Withhold() = 0;

  // Enters in the audit record what is about to be released.
  virtual void RecordResults() {}

  const bool digests_;
  size_t noted_ = 0;
};

class Signing : public Work {
 public:
  Signing(AuditRecord& record, bool digests, const SigningGrant& grant, bool deterministic)
      : Work(record, digests), grant_(grant), deterministic_(deterministic) {}

  void Reserve(size_t items) { items_.reserve(items); }

  [[nodiscard]] const keys::KeyVersion& key() const { return *grant_.key; }
  [[nodiscard]] const KeyRules& rules() const { return *grant_.rules; }
  [[nodiscard]] Algorithm algorithm() const { return key().public_key->algorithm; }

  // `item` is an error if the door could not read it. A door takes one of these two for all of its
  // items. The second gets a copy of the signature once there is one.
  absl::Status Add(const absl::StatusOr<Message>& item);
  absl::Status Add(const absl::StatusOr<Message>& item, std::string& signature);

  // In place of those: pure messages that lie end to end. They are allowed or refused together.
  absl::Status AddPacked(Bytes messages, std::span<const uint32_t> lengths, Bytes context);

  // Once the call has run: those of the items that had no fault, end to end.
  [[nodiscard]] const SignatureBuffer& signatures() const { return signatures_; }
  // Room for a reply that they are copied into. It is wiped with them if they are withheld.
  SignatureBuffer NewReply(size_t bytes);
  [[nodiscard]] size_t signature_bytes() const {
    return items_.size() * SignatureBytes(algorithm());
  }

  // In place of those: one pure message of any size, in pieces. Its SHA-256 is always logged.
  absl::Status StartLarge(std::string context);
  absl::Status Absorb(Bytes piece);
  absl::Status FinishLarge(std::string& signature);

 protected:
  // An item that has been judged already.
  absl::Status AddAllowed(const Message& item);

 private:
  struct Large {
    std::string context;
    Hasher mu_hasher;
    Hasher audit_hasher{*PreHashNamed("SHA2-256")};
    WideSeed mu = {};
  };

  // What the rules see of an item. The mu of a large message is the server's own.
  [[nodiscard]] Message ItemForRules(const Message& item) const {
    return large_ ? Message::Pure({}, AsBytes(large_->context)) : item;
  }

  std::optional<Request> ForEngine() override;
  bool TakeOutcome(const Outcome& outcome) override;
  [[nodiscard]] absl::Status Readmit(const Access& now) const override;
  void Withhold() override;
  void RecordResults() override;

  const SigningGrant grant_;
  const bool deterministic_;
  std::vector<Message> items_;
  SignatureBuffer signatures_;
  SignatureBuffer reply_;
  size_t reply_bytes_ = 0;
  absl::InlinedVector<std::string*, 1> copies_;
  std::unique_ptr<Large> large_;
};

// Signing whose items are the claims of JSON Web Tokens.
class Issuing final : public Signing {
 public:
  Issuing(AuditRecord& record, bool digests, const SigningGrant& grant, const std::string& type);

  [[nodiscard]] size_t TokenBytes(std::string_view claims) const;

  absl::Status AddClaims(std::string_view claims);

  // Once the call has run. `index` counts the items that had no fault.
  [[nodiscard]] std::string Token(size_t index) const;

 private:
  [[nodiscard]] absl::Status Readmit(const Access& now) const override;

  const std::string header_;
  const absl::Time now_ = absl::Now();
  std::vector<std::string_view> claims_;
  std::deque<std::string> signing_inputs_;
};

class Verifying final : public Work {
 public:
  // Each item is tried under these in turn, until one finds it valid.
  Verifying(AuditRecord& record, bool digests, KeyVersions versions)
      : Work(record, digests), versions_(std::move(versions)), key_(versions_[0]->public_key) {}

  // Under the caller's own key. If that has no ML-DSA key's length, nothing is valid.
  Verifying(AuditRecord& record, bool digests, Bytes public_key)
      : Work(record, digests), key_(PublicKey::FromRaw(public_key)) {}

  absl::Status Add(const absl::StatusOr<Message>& item, Bytes signature);

  // `index` counts the items that had no fault. The version is 0 for an item that is not valid, and
  // under the caller's own key.
  [[nodiscard]] bool valid(size_t index) const { return verdicts_[index].valid; }
  [[nodiscard]] uint32_t version(size_t index) const { return verdicts_[index].version; }

 private:
  struct Verdict {
    bool valid = false;
    uint32_t version = 0;
  };

  std::optional<Request> ForEngine() override;
  bool TakeOutcome(const Outcome& outcome) override;
  [[nodiscard]] absl::Status Readmit(const Access& now) const override;
  void Withhold() override;

  const KeyVersions versions_;
  size_t tried_ = 0;
  std::shared_ptr<const PublicKey> key_;    // to try next
  std::vector<VerifyRequest::Item> items_;  // that are not valid so far
  std::vector<Verdict> verdicts_;
};

}  // namespace sigmill::server
