// The gRPC and HTTP ports over an engine and a key directory.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "host/engine.h"
#include "keys/directory.h"
#include "server/address.h"

namespace sigmill::server {

struct ServerOptions {
  std::string listen = "127.0.0.1:50051";
  std::string http = "127.0.0.1:9464";
};

class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options,
                                                       keys::KeyDirectory keys,
                                                       std::unique_ptr<Engine> engine);

  // Turns readiness off, refuses new calls, and gives those in progress 10 seconds to finish.
  virtual ~Server() = default;

  [[nodiscard]] virtual const Address& grpc_address() const = 0;
  [[nodiscard]] virtual const Address& http_address() const = 0;
};

}  // namespace sigmill::server
