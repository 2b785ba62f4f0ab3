// The requests of SignStream and SignPacked, from which a stream takes one piece after another.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/limits.h"
#include "base/status.h"
#include "server/core/method.h"
#include "server/grpc/doors/items.h"

namespace sigmill::server {

// Gives a piece's results in the wire format, once it is signed.
using Encoder = std::function<std::vector<grpc::Slice>()>;

class ItemRequest {
 public:
  static constexpr Method kMethod = Method::kSignStream;
  using Reply = v1::SignStreamResponse;

  // Each item has its own fault.
  static absl::Status Check() { return absl::OkStatus(); }

  [[nodiscard]] int left() const { return message.items_size() - next_; }

  // How many of those have results that fit in one reply, and what that many add to it.
  [[nodiscard]] int Fitting(Algorithm algorithm) const {
    return ItemsThatFit(message.items(), next_, algorithm);
  }
  [[nodiscard]] size_t ReplyBytes(int count, Algorithm algorithm) const {
    return server::ReplyBytes(message.items().begin() + next_, count, algorithm);
  }

  absl::StatusOr<Encoder> Take(int count, Signing& signing) {
    return EncodedResults(signing, message.items().begin() + std::exchange(next_, next_ + count),
                          count);
  }

  v1::SignStreamRequest message;

 private:
  int next_ = 0;
};

// The same members, for messages that lie end to end.
class PackedRequest {
 public:
  static constexpr Method kMethod = Method::kSignPacked;
  using Reply = v1::SignPackedResponse;

  [[nodiscard]] absl::Status Check() const {
    const auto& lengths = message.lengths();
    const uint64_t total = std::accumulate(lengths.begin(), lengths.end(), uint64_t{0});
    if (total != message.messages().size()) {
      return absl::InvalidArgumentError(absl::StrCat("the lengths add up to ", total,
                                                     ", but the messages have ",
                                                     message.messages().size(), " bytes"));
    }
    const uint32_t longest = lengths.empty() ? 0 : std::ranges::max(lengths);
    return Work::Check(
        Message::Pure(AsBytes(message.messages()).first(longest), AsBytes(message.context())));
  }

  [[nodiscard]] int left() const { return message.lengths_size() - next_; }

  [[nodiscard]] int Fitting(Algorithm algorithm) const {
    constexpr size_t kOtherBytes = 16;  // the tags, the length and key_version
    return std::min(
        left(), static_cast<int>((limits::kReplyBytes - kOtherBytes) / SignatureBytes(algorithm)));
  }
  static size_t ReplyBytes(int count, Algorithm algorithm) {
    return count * SignatureBytes(algorithm);
  }

  absl::StatusOr<Encoder> Take(int count, Signing& signing) {
    const std::span lengths(message.lengths().data() + next_, count);
    SIGMILL_RETURN_IF_ERROR(signing.AddPacked(AsBytes(message.messages()).subspan(offset_), lengths,
                                              AsBytes(message.context())));
    next_ += count;
    offset_ = std::accumulate(lengths.begin(), lengths.end(), offset_);
    return [&signing] { return EncodeSignatures(Reply::kSignaturesFieldNumber, signing); };
  }

  v1::SignPackedRequest message;

 private:
  int next_ = 0;
  size_t offset_ = 0;  // of that one's message
};

}  // namespace sigmill::server
