#pragma once

#include <grpcpp/support/server_callback.h>

#include "server/signing.h"

namespace sigmill::server {

using SignStreamReactor = grpc::ServerBidiReactor<v1::SignStreamRequest, v1::SignStreamResponse>;

// Serves one SignStream call, and then deletes itself.
SignStreamReactor* NewSignStream(const Backing& backing);

}  // namespace sigmill::server
