#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/backing.h"

namespace sigmill::server {

// sigmill.v1.Signer.
std::unique_ptr<grpc::Service> NewSignerService(const Backing& backing);

}  // namespace sigmill::server
