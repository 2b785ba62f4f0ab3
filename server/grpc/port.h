// The gRPC port: its doors, and the threads that serve them.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "server/config/budget.h"
#include "server/config/reloader.h"
#include "server/core/core.h"
#include "server/net/memory_guard.h"

namespace grpc {
class Server;
class ServerCredentials;
}  // namespace grpc

namespace sigmill::server {

class Door;
class ServingThread;
struct PortStatus;

class GrpcPort {
 public:
  // `core` and `tls` must outlive it. Its health service says "not serving" until it is told
  // otherwise.
  static absl::StatusOr<std::unique_ptr<GrpcPort>> Open(const Config& config, const Budget& budget,
                                                        Core& core, const Latest<TlsMaterial>& tls);
  ~GrpcPort();

  [[nodiscard]] const Listener& listener() const { return *listener_; }

  void SetServing(bool serving);

  // For one thread, a few times a second. It replaces a serving thread that a disk holds.
  void ReplaceBlockedThreads();

  // Refuses new calls, and waits for those that are open. After `timeout` it cancels them.
  void Drain(std::chrono::seconds timeout);

 private:
  GrpcPort();

  void NotifySubscribers();

  std::unique_ptr<Listener> listener_;
  std::optional<MemoryGuard> guard_;
  const std::unique_ptr<PortStatus> port_status_;
  std::vector<std::unique_ptr<Door>> doors_;
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::vector<std::unique_ptr<ServingThread>> threads_;
  std::unique_ptr<grpc::Server> server_;  // it goes before all that it was given
};

}  // namespace sigmill::server
