// Which user of this machine is at the other end of a connection.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <string>

namespace sigmill::server {

// Whether the kernel says that it is root, or the user that this process runs as. It is false for a
// peer on another machine, and for one that has gone.
bool IsOwnUser(int connection);

// The TCP peers that are such, for a protocol that tells only a peer's name. Any thread may ask.
class OwnPeers {
 public:
  // By PeerKey. The latest connection from an address decides.
  void Note(const std::string& peer, int connection, bool own);
  void Forget(const std::string& peer, int connection);

  [[nodiscard]] bool Has(const std::string& name) const;

 private:
  struct alignas(128) Stripe {  // so that calls on different connections share no lock
    std::mutex mutex;
    std::map<std::string, int> connections;
  };

  Stripe& StripeOf(const std::string& peer) const {
    return stripes_[std::hash<std::string>()(peer) % stripes_.size()];
  }

  std::atomic<bool> used_ = false;
  mutable std::array<Stripe, 64> stripes_;
};

}  // namespace sigmill::server
