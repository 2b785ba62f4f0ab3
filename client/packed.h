// SignPacked on the wire. Its replies are read where gRPC has them, since parsing one would copy
// it.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/support/byte_buffer.h>

#include <optional>
#include <span>

#include "client/signer.h"
#include "sigmill/v1/signer.pb.h"

namespace sigmill::client {

// How many of the first messages can go in one request.
size_t CountPackable(std::span<const Message> messages);

v1::SignPackedRequest Pack(const KeyName& key, std::span<const Message> messages,
                           bool deterministic);

// The bytes of a reply's signatures, or nothing if it does not parse.
std::optional<size_t> PackedBytes(grpc::ByteBuffer& reply);

// A call of one request. If it succeeds, it has set a result for each message.
grpc::Status CallPacked(const std::shared_ptr<grpc::Channel>& channel, grpc::ClientContext& context,
                        const v1::SignPackedRequest& request, std::span<Signed> results);

}  // namespace sigmill::client
