// A handle's connections to its agent: one for each call that is under way.
#pragma once

#include <atomic>
#include <chrono>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sdk/c/launcher.h"
#include "sdk/c/protocol.h"

namespace sigmill::capi {

class Link {
 public:
  // It starts the agent, and fails if that finds fault with the settings.
  explicit Link(std::span<const std::string_view> settings);

  // The reply from after its status, which must be OK. An agent that has died is replaced, and
  // if it died with the request, the new one is asked again.
  Frame Ask(Frame& request);

  // For a request that must not take effect twice. It fails if the agent dies with it.
  Frame AskOnce(Frame& request);

  // Lets a process go on using this key after it has dropped its rights.
  void Allow(const std::string& name);

 private:
  Socket TakeIdle();
  void Keep(Socket connection);
  Socket Connect();
  std::optional<Frame> Exchange(const Socket& connection, Frame& request);
  [[nodiscard]] Frame::OnStall Deadline() const;
  void Ping();

  const Launcher launcher_;
  Frame opening_;

  // A call waits this long before it pings the agent, and as long again for the answer.
  std::atomic<std::chrono::milliseconds> patience_{std::chrono::milliseconds(2500)};

  // Under the ForkLock.
  Socket agent_;
  std::vector<Socket> idle_;
  std::set<std::string> allowed_;
  uint64_t generation_;  // of the process that those belong to
};

}  // namespace sigmill::capi
