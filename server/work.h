// The items of one reply, on their way from the API's messages to the engine and back.
#pragma once

#include <grpcpp/support/slice.h>

#include <functional>
#include <vector>

#include "server/call.h"
#include "sigmill/v1/signer.pb.h"

namespace sigmill::server {

// The request and the reply must outlive it.
class Work {
 public:
  virtual ~Work() = default;

  // Nothing, if the reply is complete as it is.
  virtual std::optional<Request> ForEngine() = 0;

  // Completes the reply, when the engine has succeeded.
  std::function<void()> deliver = [] {};

  // Fields of the reply that are not in its message, but already in the wire format.
  grpc::Slice encoded;
};

using Items = google::protobuf::RepeatedPtrField<v1::Item>;

// The most that one item can add to a reply.
size_t ResultBytes(const v1::Item& item, Algorithm algorithm);

// How many items, from `first` on, have results that fit in one reply.
int ItemsThatFit(const Items& items, int first, Algorithm algorithm);

// The engine signs straight into the reply.
class SignWork final : public Work {
 public:
  // `key` is what the call's UseKeyToSign gave.
  SignWork(Call& call, const keys::KeyVersion& key, bool deterministic)
      : call_(call), key_(key), deterministic_(deterministic) {}

  absl::Status Add(absl::StatusOr<Message> message, std::string& signature);

  // Encodes a result for each item, with a gap for its signature. That spares a copy, and most
  // allocations. The results of faulty items are final.
  void AddAll(Items::const_iterator first, int count);

  std::optional<Request> ForEngine() override;

 private:
  absl::Status Admit(absl::StatusOr<Message> message);

  Call& call_;
  const keys::KeyVersion& key_;
  const bool deterministic_;
  std::vector<SignRequest::Item> items_;
};

class VerifyWork final : public Work {
 public:
  // Under a null key, nothing is valid.
  VerifyWork(Call& call, std::shared_ptr<const PublicKey> key)
      : call_(call), key_(std::move(key)) {}

  // Returns the item's fault, which may be the one that is passed in.
  absl::Status Add(const v1::Item& item, const std::string& signature,
                   const absl::Status& fault = {});

  // `index` counts the items that had no fault.
  [[nodiscard]] bool valid(size_t index) const { return items_[index].valid; }

  std::optional<Request> ForEngine() override;

 private:
  Call& call_;
  const std::shared_ptr<const PublicKey> key_;
  std::vector<VerifyRequest::Item> items_;
};

}  // namespace sigmill::server
