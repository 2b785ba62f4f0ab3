// Between gRPC's types and ours.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <vector>

#include "absl/functional/function_ref.h"
#include "google/protobuf/message.h"
#include "server/core/rules/access.h"
#include "server/net/listener.h"

namespace sigmill::server {

// The wire format's type for strings and messages, which their length precedes.
inline constexpr uint32_t kDelimited = 2;

std::shared_ptr<const Origin> OriginOf(const grpc::ServerContext& context,
                                       const Listener& listener);

// The doors parse for themselves: gRPC would not say why a request does not parse, and would take
// it for a stream's orderly end. Before each step that takes memory, it asks `hold` for all that
// the request needs, as it came and parsed. A refusal is its result, and it may be tried again.
absl::Status ParseRequest(const grpc::ByteBuffer& wire, google::protobuf::Message& request,
                          absl::FunctionRef<absl::Status(size_t bytes)> hold);

// A newer client may mean something by a field that this server lacks.
absl::Status CheckNoUnknownFields(const google::protobuf::Message& message);

// `encoded` holds further fields of the reply, and is not copied.
absl::Status SerializeReply(const google::protobuf::Message& reply,
                            std::vector<grpc::Slice> encoded, grpc::ByteBuffer& wire);

// The status's hints go into the trailing metadata.
grpc::Status ToGrpc(const absl::Status& status, grpc::ServerContext& context);

}  // namespace sigmill::server
