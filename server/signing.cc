#include "server/signing.h"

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

absl::Status SignWork::Add(const v1::Item& item, std::string& signature) {
  SIGMILL_ASSIGN_OR_RETURN(const Message message, ToMessage(item, key_.pair->algorithm()));
  signature.resize(SignatureBytes(key_.pair->algorithm()));
  items_.push_back({message, reinterpret_cast<uint8_t*>(signature.data())});
  return absl::OkStatus();
}

void SignWork::AddAll(Items::const_iterator item, int count, SignResults& results) {
  items_.reserve(count);
  results.Reserve(count);
  for (; count > 0; --count, ++item) {
    v1::SignResult& result = *results.Add();
    result.set_id(EchoedId(*item));
    const absl::Status status = Add(*item, *result.mutable_signature());
    if (!status.ok()) SetError(status, *result.mutable_error());
  }
}

absl::Status SignWork::Submit(const Backing& backing,
                              std::function<void(const absl::Status&)> done) {
  return backing.engine.Submit(
      SignRequest{key_.pair, items_, deterministic_},
      [&metrics = backing.metrics, &key = key_, done = std::move(done)](const Outcome& outcome) {
        metrics.CountSignatures(key.name, key.pair->algorithm(), outcome);
        done(outcome.status);
      });
}

}  // namespace sigmill::server
