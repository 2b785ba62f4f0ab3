// Answers the requests of sdk/c/protocol.h.
#pragma once

#include <mutex>
#include <set>
#include <string>

#include "sdk/agent/keyring.h"
#include "sdk/c/protocol.h"

namespace sigmill::agent {

// Any number of threads may share it. A process that has dropped its rights gets only the keys that
// were opened for it, and changes none.
class RequestHandler {
 public:
  capi::Frame Answer(capi::Frame& request);

 private:
  absl::Status Dispatch(capi::Frame& request, capi::Frame& reply);
  absl::Status Open(capi::Frame& request);
  absl::Status Allow(capi::Frame& request);
  bool MayUse(const capi::Frame& request, const std::string& name);

  std::mutex opening_;
  std::unique_ptr<Keyring> keyring_;  // from the first kOpen that succeeds
  bool manages_keys_ = false;
  std::chrono::milliseconds timeout_ = {};

  std::mutex allowing_;
  std::set<std::string> allowed_;
};

}  // namespace sigmill::agent
