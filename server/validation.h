// From the API's messages to the engine's, or to the fault that a caller is told of.
#pragma once

#include "absl/status/statusor.h"
#include "mldsa/message.h"
#include "sigmill/v1/signer.pb.h"

namespace sigmill::server {

// A newer client may mean something by a field that this server lacks.
absl::Status CheckNoUnknownFields(const google::protobuf::Message& message);

// The same message, if it is within the limits and can be framed.
absl::StatusOr<Message> CheckMessage(const Message& message);

// The result points into `item`.
absl::StatusOr<Message> ToMessage(const v1::Item& item, Algorithm algorithm);

// The id as it goes back: an id that is far too long is left out, so it cannot burst the reply.
const std::string& EchoedId(const v1::Item& item);

inline constexpr size_t kErrorMessageBytes = 2000;  // at most
void SetError(const absl::Status& status, v1::Error& error);

}  // namespace sigmill::server
