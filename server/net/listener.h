// Accepts a port's connections, and keeps their number under a limit. gRPC's own listener has no
// limit, and stops for good when it runs out of descriptors.
//
// It keeps a second descriptor of each connection. Through that it hears of the end, asks the
// kernel about its traffic, and can end it.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/address.h"
#include "base/descriptor.h"
#include "base/log.h"
#include "base/sharded.h"
#include "server/net/peer_user.h"
#include "server/net/traffic.h"

namespace sigmill::server {

class Listener {
 public:
  struct Options {
    std::string protocol;
    size_t most;
    std::chrono::milliseconds least_quiet;  // of a connection that gives way to a new one
    Logger log;

    // While this is true, it finds out who is at the other end, for IsOwnUser. The peers of a Unix
    // socket have no names to ask by, so there it refuses other users.
    std::function<bool()> minds_users = [] { return false; };
  };

  struct Counts {
    size_t open;
    size_t most;
    uint64_t displaced;
    uint64_t refused;
    uint64_t greedy;
  };

  // Whoever takes a connection must shut it down before closing it.
  using Take = std::function<void(Descriptor connection, int listening_socket)>;

  static absl::StatusOr<std::unique_ptr<Listener>> Open(Address address, Options options);
  ~Listener() { Close(); }

  // `take` is called on the listener's thread, until Close returns.
  void Start(Take take);
  void Close();

  // These five are for any thread.

  // Whether the peer that gRPC names so is known to be the server's own user, or root.
  [[nodiscard]] bool IsOwnUser(const std::string& peer) const {
    return address_.IsUnix() || own_peers_.Has(peer);
  }

  // Ends every connection, and accepts none until `meanwhile` has returned.
  void HangUp(const std::function<void()>& meanwhile = [] {});

  // The server no longer holds a request of this size from the peer that gRPC names so.
  void NoteTaken(const std::string& peer, size_t bytes);

  // Brings the backlogs up to date. Doing so often keeps old traffic from hiding new.
  void Survey();

  // Ends connections whose backlogs come to about `bytes`, and all that have more than `tolerated`.
  void DropGreediest(size_t bytes, uint64_t tolerated);

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] Counts counts() const {
    return {open_, options_.most, displaced_, refused_, greedy_};
  }

  // Whether it has just had to turn a connection away.
  [[nodiscard]] bool refusing() const;

 private:
  using Time = std::chrono::steady_clock::time_point;

  struct Connection {
    Descriptor socket;
    Time since;
    std::string peer;
    Traffic traffic = {};
    bool dropped = false;
  };

  Listener(Address address, Options options)
      : address_(std::move(address)), options_(std::move(options)) {}

  bool Watch(const Descriptor& socket, uint32_t events);
  void Serve(const Take& take);
  void Accept(int socket, const Take& take);
  bool NoteUser(int connection, const std::string& peer);
  void Displace();
  void Forget(int connection);
  void Refuse(const std::string& why);

  Address address_;
  const Options options_;
  std::vector<Descriptor> sockets_;
  Descriptor events_;
  Descriptor wakeup_;  // to stop
  std::mutex mutex_;
  std::map<int, Connection> connections_;
  Time searched_;  // for a quiet one, in vain

  OwnPeers own_peers_;
  Time told_of_user_;

  Sharded<std::map<std::string, uint64_t>> taken_;  // since the last survey

  std::atomic<size_t> open_ = 0;
  std::atomic<uint64_t> displaced_ = 0;
  std::atomic<uint64_t> refused_ = 0;
  std::atomic<uint64_t> greedy_ = 0;
  std::atomic<Time> refused_at_ = Time::min();
  std::thread thread_;
};

}  // namespace sigmill::server
