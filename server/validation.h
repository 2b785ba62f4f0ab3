// From the API's messages to the engine's, or to the fault that a caller is told of.
#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include "absl/status/statusor.h"
#include "mldsa/message.h"
#include "sigmill/v1/signer.pb.h"

namespace sigmill::server {

// The handlers parse for themselves: gRPC would report a request that does not parse as an
// unimplemented method, or on a stream as its orderly end.
absl::Status ParseRequest(grpc::ByteBuffer wire, google::protobuf::Message& request);
absl::Status SerializeReply(const google::protobuf::Message& reply, grpc::ByteBuffer& wire);

// A newer client may mean something by a field that this server lacks.
absl::Status CheckNoUnknownFields(const google::protobuf::Message& message);

// The result points into `item`.
absl::StatusOr<Message> ToMessage(const v1::Item& item, Algorithm algorithm);

// The id as it goes back: an id that is far too long is left out, so it cannot burst the reply.
const std::string& EchoedId(const v1::Item& item);

void SetError(const absl::Status& status, v1::Error& error);
grpc::Status ToGrpc(const absl::Status& status);

}  // namespace sigmill::server
