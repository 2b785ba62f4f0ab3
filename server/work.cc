#include "server/work.h"

#include "base/status.h"
#include "proto/limits.h"
#include "server/validation.h"

namespace sigmill::server {

size_t ResultBytes(const v1::Item& item, Algorithm algorithm) {
  // The result, its id and its signature each have a tag and up to two bytes of length. Every
  // error is shorter than a signature.
  return 9 + EchoedId(item).size() + SignatureBytes(algorithm);
}

int ItemsThatFit(const Items& items, int first, Algorithm algorithm) {
  size_t bytes = 6;  // key_version
  int end = first;
  for (; end < items.size(); ++end) {
    bytes += ResultBytes(items[end], algorithm);
    if (bytes > limits::kReplyBytes) break;
  }
  return end - first;
}

absl::Status SignWork::Add(absl::StatusOr<Message> message, std::string& signature) {
  if (message.ok()) {
    if (absl::Status refusal = call_.MaySign(*message); !refusal.ok()) message = std::move(refusal);
  }
  call_.NoteItem(message);
  SIGMILL_RETURN_IF_ERROR(message.status());
  signature.resize(SignatureBytes(key_.pair->algorithm()));
  items_.push_back({*message, reinterpret_cast<uint8_t*>(signature.data())});
  return absl::OkStatus();
}

void SignWork::AddAll(Items::const_iterator item, int count, SignResults& results) {
  items_.reserve(count);
  results.Reserve(count);
  for (; count > 0; --count, ++item) {
    v1::SignResult& result = *results.Add();
    result.set_id(EchoedId(*item));
    const absl::Status status =
        Add(ToMessage(*item, key_.pair->algorithm()), *result.mutable_signature());
    if (!status.ok()) SetError(status, *result.mutable_error());
  }
}

std::optional<Request> SignWork::ForEngine() {
  if (items_.empty()) return std::nullopt;
  return SignRequest{key_.pair, items_, deterministic_};
}

absl::Status VerifyWork::Add(const v1::Item& item, const std::string& signature,
                             const absl::Status& fault) {
  const absl::StatusOr<Message> message =
      fault.ok() ? ToMessage(item, key_ != nullptr ? key_->algorithm : kAlgorithms[0]) : fault;
  call_.NoteItem(message);
  SIGMILL_RETURN_IF_ERROR(message.status());
  items_.push_back({*message, AsBytes(signature)});
  return absl::OkStatus();
}

std::optional<Request> VerifyWork::ForEngine() {
  if (key_ == nullptr || items_.empty()) return std::nullopt;
  return VerifyRequest{key_, items_};
}

}  // namespace sigmill::server
