// The services that stand on the core. A door only translates: a request into the steps of a Call,
// and the outcome into a reply.
#pragma once

#include <grpcpp/server_builder.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "server/grpc/serving_thread.h"

namespace sigmill::server {

// A service whose `Methods` take and give bytes.
template <class Service, template <class> class... Methods>
struct RawService : Service {};
template <class Service, template <class> class First, template <class> class... Rest>
struct RawService<Service, First, Rest...> : First<RawService<Service, Rest...>> {};

// A service, and what answers its methods.
class Door {
 public:
  virtual ~Door() = default;
  [[nodiscard]] virtual std::string name() const = 0;
  virtual grpc::Service& service() = 0;

  // For each thread, once the server has started.
  virtual void Open(ServingThread& thread) = 0;
};

// sigmill.v1.Signer.
std::unique_ptr<Door> NewSignerDoor(Core& core);

// sigmill.v1.Keys.
std::unique_ptr<Door> NewKeysDoor(Core& core);

// The signing subset of google.cloud.kms.v1.KeyManagementService.
std::unique_ptr<Door> NewKmsDoor(Core& core);

// What the port tells of itself, to anyone. Every thread is notified of each change.
struct PortStatus {
  std::vector<std::string> services;
  std::atomic<bool> serving = false;
  std::atomic<bool> stopping = false;
};

// grpc.health.v1.Health. gRPC's own would bring the threads of its callback API, which take the
// sockets from the serving threads and doze on a quiet server.
std::unique_ptr<Door> NewHealthDoor(Core& core, const PortStatus& port_status);

// ServerReflection under its two names. gRPC's own takes a thread for each call, holds up a stop,
// and in 1.51 has only the older name.
std::unique_ptr<Door> NewReflectionDoor(Core& core, const PortStatus& port_status);
std::unique_ptr<Door> NewAlphaReflectionDoor(Core& core, const PortStatus& port_status);

}  // namespace sigmill::server
