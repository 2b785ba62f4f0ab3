// Between gRPC's types and ours.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include "google/protobuf/message.h"
#include "server/call.h"

namespace sigmill::server {

std::shared_ptr<const Origin> OriginOf(const grpc::CallbackServerContext& context);

// The handlers parse for themselves: gRPC would report a request that does not parse as an
// unimplemented method, or on a stream as its orderly end.
absl::Status ParseRequest(grpc::ByteBuffer wire, google::protobuf::Message& request);

// `encoded` holds further fields of the reply, and is not copied.
absl::Status SerializeReply(const google::protobuf::Message& reply, const grpc::Slice& encoded,
                            grpc::ByteBuffer& wire);

// The status's hints go into the trailing metadata.
grpc::Status ToGrpc(const absl::Status& status, grpc::CallbackServerContext& context);

// A service whose `Methods` take and give bytes.
template <class Service, template <class> class... Methods>
struct RawService : Service {};
template <class Service, template <class> class First, template <class> class... Rest>
struct RawService<Service, First, Rest...> : First<RawService<Service, Rest...>> {};

}  // namespace sigmill::server
