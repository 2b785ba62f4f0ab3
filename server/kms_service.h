#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/backing.h"

namespace sigmill::server {

// The signing subset of google.cloud.kms.v1.KeyManagementService.
std::unique_ptr<grpc::Service> NewKmsService(const Backing& backing);

}  // namespace sigmill::server
