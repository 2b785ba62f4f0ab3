#pragma once

#include <grpcpp/security/server_credentials.h>

#include <memory>

#include "server/reloader.h"

namespace sigmill::server {

// Each handshake uses the reloader's latest certificates. It must outlive the server.
std::shared_ptr<grpc::ServerCredentials> NewTlsCredentials(const Reloader& reloader);

}  // namespace sigmill::server
