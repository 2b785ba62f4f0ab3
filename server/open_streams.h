// The streams that are open, so that they can be counted, and told to look at themselves.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/status.h"

namespace sigmill::server {

// How far the server is with stopping.
enum class Phase : uint8_t { kServing, kEndIdleStreams, kEndAllStreams };

class OpenStreams {
 public:
  class Stream {
   public:
    virtual ~Stream() = default;

    // Ends the stream if its caller has been revoked, or if the phase says so.
    virtual void Review(Phase phase) = 0;
  };

  explicit OpenStreams(size_t per_caller) : per_caller_(per_caller) {}

  absl::Status Add(const std::string& caller, const std::shared_ptr<Stream>& stream);
  void Remove(const Stream* stream);  // if it was added

  void ReviewAll(Phase phase);
  [[nodiscard]] size_t size() const;

 private:
  struct Entry {
    std::string caller;
    std::weak_ptr<Stream> stream;
  };

  const size_t per_caller_;
  mutable std::mutex mutex_;
  std::map<const Stream*, Entry> streams_;
  std::map<std::string, size_t> counts_;
};

}  // namespace sigmill::server
