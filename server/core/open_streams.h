// The streams that are open. Each caller may have only so many, and none outlasts its caller.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "base/sharded.h"
#include "server/core/rules/access.h"

namespace sigmill::server {

// How far the server is with stopping.
enum class Phase : uint8_t { kServing, kEndIdleStreams, kEndAllStreams };

class OpenStreams {
 public:
  // These are called on the reviewing thread, and may be called again.
  class Stream {
   public:
    virtual ~Stream() = default;
    virtual void OnRevoked(const absl::Status& why) = 0;
    virtual void OnStopping(Phase phase) = 0;
  };

  OpenStreams(const Latest<State>& state, size_t per_caller)
      : state_(state), per_caller_(per_caller) {}

  absl::Status Admit(std::shared_ptr<const Origin> origin, const std::shared_ptr<Stream>& stream);
  void Remove(const Stream* stream);  // if it was admitted

  void ReviewAll(Phase phase);
  [[nodiscard]] size_t size() const { return size_; }

 private:
  struct Entry {
    std::string caller;
    std::shared_ptr<const Origin> origin;
    std::weak_ptr<Stream> stream;
  };

  const Latest<State>& state_;
  const size_t per_caller_;
  std::atomic<size_t> size_ = 0;
  Sharded<std::map<const Stream*, Entry>> streams_;
  Sharded<std::map<std::string, size_t>> counts_;
};

}  // namespace sigmill::server
