// Between our types and the messages of sigmill.v1.
#pragma once

#include <string>

#include "base/limits.h"
#include "client/signer.h"
#include "sigmill/v1/signer.pb.h"

namespace sigmill::client {

// Returns its size. A field that is too long is cut to just over its limit, so that it fails its
// own item and not the whole request.
inline size_t Fill(const Message& message, v1::Item& item) {
  const auto cut = [](Bytes bytes) {
    return std::string(AsText(bytes).substr(0, limits::kMessageBytes + 1));
  };
  item.set_context(cut(message.context));
  if (message.kind == Message::Kind::kPure) {
    item.set_message(cut(message.payload));
  } else if (message.kind == Message::Kind::kMu) {
    item.set_mu(cut(message.payload));
  } else {
    item.mutable_prehash()->set_hash(std::string(message.hash->name));
    item.mutable_prehash()->set_digest(cut(message.payload));
  }
  return message.payload.size() + message.context.size();
}

inline absl::Status ToStatus(const v1::Error& error) {
  return {
      error.code() != 0 ? static_cast<absl::StatusCode>(error.code()) : absl::StatusCode::kUnknown,
      error.message()};
}

inline Signed ToSigned(v1::SignResult& result, uint32_t key_version) {
  if (!result.has_signature()) return {ToStatus(result.error())};
  return {SharedBytes(std::move(*result.mutable_signature())), key_version};
}

inline Signed ToSigned(v1::SignJwtResult& result, uint32_t key_version) {
  if (!result.has_token()) return {ToStatus(result.error())};
  return {SharedBytes(std::move(*result.mutable_token())), key_version};
}

template <class Request>
Request RequestFor(const KeyName& key) {
  Request request;
  request.set_key(key.name);
  request.set_key_version(key.version);
  return request;
}

}  // namespace sigmill::client
