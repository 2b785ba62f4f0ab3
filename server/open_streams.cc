#include "server/open_streams.h"

#include <vector>

#include "base/retry.h"

namespace sigmill::server {

absl::Status OpenStreams::Add(const std::string& caller, const std::shared_ptr<Stream>& stream) {
  const std::lock_guard lock(mutex_);
  if (counts_[caller] == per_caller_) {
    return Shed(
        "the caller has " + std::to_string(per_caller_) + " streams open, which is its limit",
        std::chrono::seconds(1));
  }
  ++counts_[caller];
  streams_.emplace(stream.get(), Entry{caller, stream});
  return absl::OkStatus();
}

void OpenStreams::Remove(const Stream* stream) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = streams_.extract(stream)) --counts_[entry.mapped().caller];
}

void OpenStreams::ReviewAll(Phase phase) {
  std::vector<std::weak_ptr<Stream>> all;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [address, entry] : streams_) all.push_back(entry.stream);
  }
  for (const auto& weak : all) {
    if (const std::shared_ptr<Stream> stream = weak.lock()) stream->Review(phase);
  }
}

size_t OpenStreams::size() const {
  const std::lock_guard lock(mutex_);
  return streams_.size();
}

}  // namespace sigmill::server
