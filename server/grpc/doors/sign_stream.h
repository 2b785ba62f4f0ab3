#pragma once

#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/byte_buffer.h>

#include <functional>

#include "server/grpc/serving_thread.h"

namespace sigmill::server {

using RawStream = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;
using RequestStream = std::function<void(grpc::ServerContext*, RawStream*, grpc::CompletionQueue*,
                                         grpc::ServerCompletionQueue*, void*)>;

// Each serves its method's calls on the thread. `request` is the service's, and must outlive the
// thread.
void OpenSignStream(Core& core, ServingThread& thread, const RequestStream& request);
void OpenSignPacked(Core& core, ServingThread& thread, const RequestStream& request);

}  // namespace sigmill::server
