#include "server/core/open_streams.h"

#include <vector>

#include "base/cause.h"
#include "base/status.h"

namespace sigmill::server {

absl::Status OpenStreams::Admit(std::shared_ptr<const Origin> origin,
                                const std::shared_ptr<Stream>& stream) {
  SIGMILL_ASSIGN_OR_RETURN(const Access access, Access::Of(*origin, state_.get()));
  const std::string& caller = access.caller().name;
  const auto count = [&](auto& counts) {
    if (counts[caller] == per_caller_) return false;
    ++counts[caller];
    return true;
  };
  if (!counts_.With(caller, count)) {
    return Shed(
        Cause::kStreams,
        "the caller has " + std::to_string(per_caller_) + " streams open, which is its limit",
        std::chrono::seconds(1));
  }
  ++size_;
  const Stream* const key = stream.get();
  streams_.With(key,
                [&](auto& some) { some.emplace(key, Entry{caller, std::move(origin), stream}); });
  return absl::OkStatus();
}

void OpenStreams::Remove(const Stream* stream) {
  const auto entry = streams_.With(stream, [&](auto& some) { return some.extract(stream); });
  if (!entry) return;
  const std::string& caller = entry.mapped().caller;
  counts_.With(caller, [&](auto& counts) { --counts[caller]; });
  --size_;
}

void OpenStreams::ReviewAll(Phase phase) {
  std::vector<Entry> all;
  streams_.WithEach([&](const auto& some) {
    for (const auto& [address, entry] : some) all.push_back(entry);
  });
  for (const Entry& entry : all) {
    const absl::Status known = Access::Of(*entry.origin, state_.get()).status();
    if (known.ok() && phase == Phase::kServing) continue;
    if (const std::shared_ptr<Stream> stream = entry.stream.lock()) {
      known.ok() ? stream->OnStopping(phase) : stream->OnRevoked(known);
    }
  }
}

}  // namespace sigmill::server
