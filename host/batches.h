// Signing and verifying whole batches in this process, for callers that wait and want strings.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/engine.h"

namespace sigmill {

// On success, `signatures` has one for each message.
inline Outcome SignAll(Engine& engine, const std::shared_ptr<const KeyPair>& key,
                       std::span<const Message> messages, bool deterministic,
                       std::vector<std::string>& signatures) {
  signatures.assign(messages.size(), std::string(SignatureBytes(key->algorithm()), 0));
  std::vector<SignRequest::Item> items;
  items.reserve(messages.size());
  for (size_t i = 0; i < messages.size(); ++i) {
    items.push_back({messages[i], reinterpret_cast<uint8_t*>(signatures[i].data())});
  }
  return engine.Run(SignRequest{key, items, deterministic});
}

}  // namespace sigmill
