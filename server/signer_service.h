#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/signing.h"

namespace sigmill::server {

// sigmill.v1.Signer. A handler validates, hands the work to the engine and returns; the engine's
// thread finishes the call.
std::unique_ptr<grpc::Service> NewSignerService(const Backing& backing);

}  // namespace sigmill::server
