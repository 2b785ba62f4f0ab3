#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include "server/backing.h"

namespace sigmill::server {

using SignStreamReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

// Serves one SignStream call, and then deletes itself.
SignStreamReactor* NewSignStream(const Backing& backing, grpc::CallbackServerContext& context);

}  // namespace sigmill::server
