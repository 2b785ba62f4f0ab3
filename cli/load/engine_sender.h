// The load generator's requests, to an engine in this process.
#pragma once

#include <vector>

#include "client/load.h"
#include "host/engine.h"

namespace sigmill::cli {

class EngineSender final : public client::LoadSender {
 public:
  EngineSender(std::unique_ptr<Engine> engine, std::shared_ptr<const KeyPair> key,
               const client::LoadShape& shape)
      : key_(std::move(key)), engine_(std::move(engine)) {
    for (size_t i = 0; i < shape.items; ++i) messages_.push_back(shape.Message(i));
    for (const std::string& message : messages_) items_.push_back(Message::Pure(AsBytes(message)));
  }

  void Send(Done done) override {
    const absl::Status status = engine_->Submit(
        SignRequest{key_, items_}, [done](const Outcome& outcome) { done(outcome.status); });
    if (!status.ok()) done(status);
  }

 private:
  std::vector<std::string> messages_;
  std::vector<Message> items_;
  const std::shared_ptr<const KeyPair> key_;
  const std::unique_ptr<Engine> engine_;
};

}  // namespace sigmill::cli
