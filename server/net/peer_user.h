// Which user of this machine is at the other end of a connection.
#pragma once

#include <atomic>
#include <map>
#include <string>

#include "base/sharded.h"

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
  std::atomic<bool> used_ = false;
  mutable Sharded<std::map<std::string, int>> connections_;
};

}  // namespace sigmill::server
