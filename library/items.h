#pragma once

#include "absl/status/statusor.h"
#include "base/text.h"
#include "mldsa/message.h"

namespace sigmill {

// From the Item of either installed header. The result points into it.
template <class Item>
absl::StatusOr<Message> ToMessage(const Item& item) {
  Message message = Message::Pure(AsBytes(item.data), AsBytes(item.context));
  if (item.mu) message.kind = Message::Kind::kMu;
  if (!item.prehash.empty()) {
    if (item.mu) return absl::InvalidArgumentError("an item is mu or a pre-hash, not both");
    message.kind = Message::Kind::kPreHashed;
    message.hash = PreHashNamed(item.prehash);
    if (message.hash == nullptr) {
      return absl::InvalidArgumentError("unknown hash " + Quoted(item.prehash));
    }
  }
  if (const auto fault = FramingFault(message)) return absl::InvalidArgumentError(*fault);
  return message;
}

}  // namespace sigmill
