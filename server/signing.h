// What Sign, SignBatch and SignStream have in common.
#pragma once

#include <functional>
#include <vector>

#include "host/engine.h"
#include "keys/directory.h"
#include "server/metrics.h"
#include "sigmill/v1/signer.pb.h"

namespace sigmill::server {

// What a call works with. All of it outlives every call.
struct Backing {
  const keys::KeyDirectory& keys;
  Engine& engine;
  Metrics& metrics;
};

using Items = google::protobuf::RepeatedPtrField<v1::Item>;
using SignResults = google::protobuf::RepeatedPtrField<v1::SignResult>;

// The key version that a request names.
template <class Request>
absl::StatusOr<const keys::KeyVersion*> FindKey(const Backing& backing, const Request& request) {
  if (request.key().empty()) return absl::InvalidArgumentError("the request names no key");
  return backing.keys.Find(request.key(), request.key_version());
}

// The most that one item can add to a reply.
size_t ResultBytes(const v1::Item& item, Algorithm algorithm);

// How many items, from `first` on, have results that fit in one reply.
int ItemsThatFit(const Items& items, int first, Algorithm algorithm);

// The good items of one reply. The engine signs straight into the reply's strings.
class SignWork {
 public:
  SignWork(const keys::KeyVersion& key, bool deterministic)
      : key_(key), deterministic_(deterministic) {}

  absl::Status Add(const v1::Item& item, std::string& signature);

  // Adds a result for each item. Those of faulty items are final.
  void AddAll(Items::const_iterator item, int count, SignResults& results);

  [[nodiscard]] bool empty() const { return items_.empty(); }

  // As Engine::Submit. This object, the items and the reply must live until `done` is called.
  absl::Status Submit(const Backing& backing, std::function<void(const absl::Status&)> done);

 private:
  const keys::KeyVersion& key_;
  const bool deterministic_;
  std::vector<SignRequest::Item> items_;
};

}  // namespace sigmill::server
