#include "server/validation.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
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
    return Fault("unknown hash ", Quoted(prehash.hash().substr(0, 16)),
                 "; use a name such as SHA2-512, SHA3-512 or SHAKE-256");
  }
  if (const auto fault = PreHashFault(*hash, algorithm)) return Fault(*fault);
  return Message::PreHashed(*hash, AsBytes(prehash.digest()));
}

absl::StatusOr<Message> ToPayload(const v1::Item& item, Algorithm algorithm) {
  if (item.has_mu()) return Message::Mu(AsBytes(item.mu()));
  if (item.has_prehash()) return ToPreHashed(item.prehash(), algorithm);
  if (!item.has_message()) return Fault("the item has no payload: set message, mu or prehash");
  return Message::Pure(AsBytes(item.message()));
}

}  // namespace

absl::Status CheckNoUnknownFields(const google::protobuf::Message& message) {
  const auto& unknown = message.GetReflection()->GetUnknownFields(message);
  if (unknown.empty()) return absl::OkStatus();
  return Fault("this server does not know field ", unknown.field(0).number(), " of ",
               message.GetTypeName());
}

absl::StatusOr<Message> CheckMessage(const Message& message) {
  if (const auto fault = FramingFault(message)) return Fault(*fault);
  if (message.payload.size() <= limits::kMessageBytes) return message;
  return Fault("the message has ", message.payload.size(), " bytes; the limit is ",
               limits::kMessageBytes, ", so send its mu instead");
}

absl::StatusOr<Message> ToMessage(const v1::Item& item, Algorithm algorithm) {
  SIGMILL_RETURN_IF_ERROR(CheckNoUnknownFields(item));
  if (item.id().size() > limits::kIdBytes) {
    return Fault("the id has ", item.id().size(), " bytes; the limit is ", limits::kIdBytes);
  }
  SIGMILL_ASSIGN_OR_RETURN(Message message, ToPayload(item, algorithm));
  message.context = AsBytes(item.context());
  return CheckMessage(message);
}

const std::string& EchoedId(const v1::Item& item) {
  return item.id().size() <= 2 * limits::kIdBytes ? item.id() : v1::Item::default_instance().id();
}

void SetError(const absl::Status& status, v1::Error& error) {
  error.set_code(status.raw_code());
  error.set_message(std::string(status.message().substr(0, kErrorMessageBytes)));
}

}  // namespace sigmill::server
