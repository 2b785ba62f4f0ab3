#include "server/validation.h"

#include <grpcpp/impl/codegen/proto_utils.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "proto/limits.h"

namespace sigmill::server {
namespace {

template <class... Parts>
absl::Status Fault(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::StatusOr<Message> ToPreHashed(const v1::Prehash& prehash, Algorithm algorithm) {
  SIGMILL_RETURN_IF_ERROR(CheckNoUnknownFields(prehash));
  const PreHash* const hash = PreHashNamed(prehash.hash());
  if (hash == nullptr) {
    return Fault("unknown hash '", absl::CHexEscape(prehash.hash().substr(0, 16)),
                 "'; use a name such as SHA2-512, SHA3-512 or SHAKE-256");
  }
  if (hash->digest_bytes < MinPreHashBytes(algorithm)) {
    return Fault(prehash.hash(), " is too short for ", std::string(Name(algorithm)),
                 ", which needs a digest of ", 8 * MinPreHashBytes(algorithm), " bits or more");
  }
  return Message::PreHashed(*hash, AsBytes(prehash.digest()));
}

absl::StatusOr<Message> ToPayload(const v1::Item& item, Algorithm algorithm) {
  if (item.has_mu()) return Message::Mu(AsBytes(item.mu()));
  if (item.has_prehash()) return ToPreHashed(item.prehash(), algorithm);
  if (!item.has_message()) return Fault("the item has no payload: set message, mu or prehash");
  if (item.message().size() > limits::kMessageBytes) {
    return Fault("the message has ", item.message().size(), " bytes; the limit is ",
                 limits::kMessageBytes, ", so send its mu instead");
  }
  return Message::Pure(AsBytes(item.message()));
}

}  // namespace

using Wire = grpc::SerializationTraits<google::protobuf::Message>;

absl::Status ParseRequest(grpc::ByteBuffer wire, google::protobuf::Message& request) {
  if (Wire::Deserialize(&wire, &request).ok()) return CheckNoUnknownFields(request);
  return Fault("the request is not a valid ", request.GetTypeName(),
               ": it is damaged, or one of its strings is not UTF-8");
}

absl::Status SerializeReply(const google::protobuf::Message& reply, grpc::ByteBuffer& wire) {
  bool owned = false;
  wire.Clear();
  if (Wire::Serialize(reply, &wire, &owned).ok()) return absl::OkStatus();
  return absl::InternalError("the reply could not be serialised");
}

absl::Status CheckNoUnknownFields(const google::protobuf::Message& message) {
  const auto& unknown = message.GetReflection()->GetUnknownFields(message);
  if (unknown.empty()) return absl::OkStatus();
  return Fault("this server does not know field ", unknown.field(0).number(), " of ",
               message.GetTypeName());
}

absl::StatusOr<Message> ToMessage(const v1::Item& item, Algorithm algorithm) {
  SIGMILL_RETURN_IF_ERROR(CheckNoUnknownFields(item));
  if (item.id().size() > limits::kIdBytes) {
    return Fault("the id has ", item.id().size(), " bytes; the limit is ", limits::kIdBytes);
  }
  SIGMILL_ASSIGN_OR_RETURN(Message message, ToPayload(item, algorithm));
  message.context = AsBytes(item.context());
  if (const auto fault = FramingFault(message)) return Fault(*fault);
  return message;
}

const std::string& EchoedId(const v1::Item& item) {
  return item.id().size() <= 2 * limits::kIdBytes ? item.id() : v1::Item::default_instance().id();
}

void SetError(const absl::Status& status, v1::Error& error) {
  error.set_code(status.raw_code());
  error.set_message(std::string(status.message()));
}

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

}  // namespace sigmill::server
