#include "server/core/work.h"

#include "absl/strings/str_cat.h"
#include "base/item.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/formats/jws.h"

namespace sigmill::server {
namespace {

// The same key in a new file, as after it was encrypted, is no change.
absl::Status CheckSamePair(const keys::KeyVersion& then, const keys::KeyVersion& now) {
  if (then.public_key->bytes == now.public_key->bytes) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(keys::VersionName(then.name, then.version),
                                                    " has been replaced by another key pair"));
}

}  // namespace

absl::Status Work::Check(const absl::StatusOr<Message>& item) {
  SIGMILL_RETURN_IF_ERROR(item.status());
  SIGMILL_RETURN_IF_ERROR(CheckItem(*item));
  if (item->payload.size() <= limits::kMessageBytes) return absl::OkStatus();
  return OverLimit(absl::StrCat("the message has ", item->payload.size(), " bytes; the limit is ",
                                limits::kMessageBytes,
                                ", so send it by SignLarge, or send its mu"));
}

absl::Status Work::RecordItem(const absl::StatusOr<Message>& item, absl::Status verdict) {
  record_.count = ++noted_;  // a stream's reply may answer only a part of its request
  if (!verdict.ok()) {
    ++record_.failed;
    ++record_.failed_by_cause[CauseOf(verdict)];
    record_.first_item_fault.Update(verdict);
  }
  if (digests_) {
    record_.digests.push_back(verdict.ok() ? std::optional(Sha256(item->payload)) : std::nullopt);
  }
  return verdict;
}

void Work::RecordValidItems(std::span<const Message> items) {
  record_.count = noted_ += items.size();
  if (!digests_) return;
  for (const Message& item : items) record_.digests.emplace_back(Sha256(item.payload));
}

// No rule looks at a pure message's bytes, so the longest stands for all.
absl::Status Signing::AddPacked(Bytes messages, std::span<const uint32_t> lengths, Bytes context) {
  const uint32_t longest = lengths.empty() ? 0 : std::ranges::max(lengths);
  const Message model = Message::Pure(messages.first(longest), context);
  SIGMILL_RETURN_IF_ERROR(Check(model));
  SIGMILL_RETURN_IF_ERROR(grant_.Allow(model));
  items_.reserve(lengths.size());
  for (const uint32_t length : lengths) {
    items_.push_back(Message::Pure(messages.first(length), context));
    messages = messages.subspan(length);
  }
  RecordValidItems(items_);
  return absl::OkStatus();
}

absl::Status Signing::Add(const absl::StatusOr<Message>& item) {
  absl::Status verdict = Check(item);
  if (verdict.ok()) verdict = grant_.Allow(*item);
  if (verdict.ok()) items_.push_back(*item);
  if (verdict.ok() && item->kind == Message::Kind::kMu) ++record_.mu;
  return RecordItem(item, std::move(verdict));
}

absl::Status Signing::Add(const absl::StatusOr<Message>& item, std::string& signature) {
  SIGMILL_RETURN_IF_ERROR(Add(item));
  copies_.push_back(&signature);
  return absl::OkStatus();
}

absl::Status Signing::StartLarge(std::string context) {
  const Message start = Message::Pure({}, AsBytes(context));
  SIGMILL_RETURN_IF_ERROR(CheckItem(start));
  SIGMILL_RETURN_IF_ERROR(grant_.Allow(start));
  Hasher mu = Hasher::ForMu(*key().public_key, start.context);
  large_ = std::make_unique<Large>(Large{std::move(context), std::move(mu)});
  return absl::OkStatus();
}

absl::Status Signing::Absorb(Bytes piece) {
  if (piece.size() > limits::kMessageBytes) {
    return OverLimit(
        absl::StrCat("a piece has ", piece.size(), " bytes; the limit is ", limits::kMessageBytes));
  }
  large_->mu_hasher.Update(piece);
  large_->audit_hasher.Update(piece);
  return absl::OkStatus();
}

absl::Status Signing::FinishLarge(std::string& signature) {
  SIGMILL_RETURN_IF_ERROR(large_->mu_hasher.Finish(large_->mu.data()));
  Sha256Digest digest{};
  SIGMILL_RETURN_IF_ERROR(large_->audit_hasher.Finish(digest.data()));
  record_.digests = {digest};
  items_.push_back(Message::Mu(large_->mu));
  copies_.push_back(&signature);
  return absl::OkStatus();
}

std::optional<Request> Signing::ForEngine() {
  if (items_.empty()) return std::nullopt;
  return SignRequest{key().pair, items_, deterministic_};
}

bool Signing::TakeOutcome(const Outcome& outcome) {
  signatures_ = outcome.signatures;
  const size_t size = SignatureBytes(algorithm());
  for (size_t i = 0; i < copies_.size(); ++i)
    *copies_[i] = AsText({signatures_.get() + i * size, size});
  return false;
}

absl::Status Signing::Readmit(const Access& now) const {
  SIGMILL_ASSIGN_OR_RETURN(const SigningGrant grant,
                           now.ToSign({key().name, key().version}, deterministic_));
  for (const Message& item : items_) SIGMILL_RETURN_IF_ERROR(grant.Allow(ItemForRules(item)));
  return CheckSamePair(key(), *grant.key);
}

absl::Status Signing::AddAllowed(const Message& item) {
  items_.push_back(item);
  return RecordItem(item, absl::OkStatus());
}

SignatureBuffer Signing::NewReply(size_t bytes) {
  reply_bytes_ = bytes;
  return reply_ = std::make_shared_for_overwrite<uint8_t[]>(bytes);
}

void Signing::RecordResults() {
  if (signatures_ == nullptr) return;
  record_.signature_prefixes =
      SignaturePrefixes({signatures_.get(), signature_bytes()}, SignatureBytes(algorithm()));
}

void Signing::Withhold() {
  if (reply_ != nullptr) Wipe(reply_.get(), reply_bytes_);
  if (signatures_ != nullptr) Wipe(signatures_.get(), signature_bytes());
  for (std::string* copy : copies_) Wipe(copy->data(), copy->size());
}

Issuing::Issuing(AuditRecord& record, bool digests, const SigningGrant& grant,
                 const std::string& type)
    : Signing(record, digests, grant, false),
      header_(keys::JwsHeader(*grant.key->public_key, type)) {}

size_t Issuing::TokenBytes(std::string_view claims) const {
  return header_.size() + Base64UrlSize(claims.size()) + 1 +
         Base64UrlSize(SignatureBytes(algorithm()));
}

absl::Status Issuing::AddClaims(std::string_view claims) {
  if (const absl::Status fault = rules().AllowJwt(claims, now_); !fault.ok())
    return RecordItem(fault, fault);
  claims_.push_back(claims);
  signing_inputs_.push_back(keys::JwsSigningInput(header_, AsBytes(claims)));
  return AddAllowed(Message::Pure(AsBytes(signing_inputs_.back())));
}

std::string Issuing::Token(size_t index) const {
  const size_t size = SignatureBytes(algorithm());
  return keys::JwsToken(signing_inputs_[index], {signatures().get() + index * size, size});
}

absl::Status Issuing::Readmit(const Access& now) const {
  SIGMILL_ASSIGN_OR_RETURN(const SigningGrant grant, now.ToSignJwt({key().name, key().version}));
  for (const std::string_view claims : claims_)
    SIGMILL_RETURN_IF_ERROR(grant.rules->AllowJwt(claims, now_));
  return CheckSamePair(key(), *grant.key);
}

absl::Status Verifying::Add(const absl::StatusOr<Message>& item, Bytes signature) {
  absl::Status verdict = Check(item);
  if (verdict.ok()) items_.push_back({*item, signature});
  verdicts_.resize(items_.size());
  return RecordItem(item, std::move(verdict));
}

std::optional<Request> Verifying::ForEngine() {
  if (key_ == nullptr || items_.empty()) return std::nullopt;
  return VerifyRequest{key_, items_};
}

bool Verifying::TakeOutcome(const Outcome& /*outcome*/) {
  const uint32_t version = versions_.empty() ? 0 : versions_[tried_++]->version;
  auto item = items_.begin();
  for (Verdict& verdict : verdicts_) {
    if (verdict.valid || !item++->valid) continue;
    verdict = {true, version};
    record_.key_version = version;
  }
  std::erase_if(items_, [](const VerifyRequest::Item& each) { return each.valid; });
  if (items_.empty() || tried_ == versions_.size()) return false;
  key_ = versions_[tried_]->public_key;
  return true;
}

absl::Status Verifying::Readmit(const Access& now) const {
  if (versions_.empty()) return now.ToVerifyUnderOwnKey();
  for (const keys::KeyVersion* then : std::span(versions_).first(std::max<size_t>(tried_, 1))) {
    SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* const key,
                             now.ToUse(Permission::kVerify, {then->name, then->version}));
    SIGMILL_RETURN_IF_ERROR(CheckSamePair(*then, *key));
  }
  return absl::OkStatus();
}

void Verifying::Withhold() { std::ranges::fill(verdicts_, Verdict()); }

}  // namespace sigmill::server
