// Sends one signing request over and over, for the load generator. Only the calls that go
// through the client are tried again.
#pragma once

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "base/key_name.h"
#include "client/options.h"

namespace sigmill::client {

struct LoadShape {
  enum class Calls : uint8_t { kSingle, kBatch, kStream, kPacked, kMerged, kClient };

  static constexpr size_t kMostMerged = 1024;  // in flight, since each has a thread

  [[nodiscard]] bool single() const { return calls == Calls::kSingle || calls == Calls::kMerged; }
  [[nodiscard]] bool through_client() const {
    return calls == Calls::kMerged || calls == Calls::kClient;
  }

  // Item i's message.
  [[nodiscard]] std::string Message(size_t i) const {
    std::string message = std::to_string(i);
    message.resize(message_bytes, '.');
    return message;
  }

  Calls calls = Calls::kBatch;
  size_t items = 1;  // in each request
  size_t message_bytes = 0;
  size_t connections = 1;  // which take turns
};

class LoadSender {
 public:
  // OK only if every item has its signature.
  using Done = std::function<void(const absl::Status&)>;

  // Every request must have been answered.
  virtual ~LoadSender() = default;

  // `done` is called once, on any thread.
  virtual void Send(Done done) = 0;
};

absl::StatusOr<std::unique_ptr<LoadSender>> NewLoadSender(const Options& options,
                                                          const KeyName& key,
                                                          const LoadShape& shape);

}  // namespace sigmill::client
