#include "client/packed.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <algorithm>
#include <deque>

#include "base/limits.h"
#include "client/items.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "keys/formats/signature_forms.h"

namespace sigmill::client {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

// take(input, size) must read or skip the signatures. Returns whether the reply parses.
template <class Take>
bool Scan(grpc::ByteBuffer& reply, uint32_t& key_version, Take take) {
  constexpr uint32_t kSignatures = v1::SignPackedResponse::kSignaturesFieldNumber << 3 | 2;
  constexpr uint32_t kKeyVersion = v1::SignPackedResponse::kKeyVersionFieldNumber << 3;
  grpc::ProtoBufferReader reader(&reply);
  CodedInputStream input(&reader);
  for (uint32_t tag = 0; (tag = input.ReadTag()) != 0;) {
    int size = 0;
    const bool read = tag == kSignatures   ? input.ReadVarintSizeAsInt(&size) && take(input, size)
                      : tag == kKeyVersion ? input.ReadVarint32(&key_version)
                                           : WireFormatLite::SkipField(&input, tag);
    if (!read) return false;
  }
  return input.ConsumedEntireMessage();
}

// What a call's signatures point into.
struct Replies {
  std::deque<grpc::ByteBuffer> received;
  std::deque<std::string> joined;  // those that lay in two of gRPC's slices
};

// Only all replies together tell a signature's size.
bool Unpack(const std::shared_ptr<Replies>& replies, std::span<Signed> results) {
  size_t total = 0;
  for (grpc::ByteBuffer& reply : replies->received) total += PackedBytes(reply).value_or(1);
  if (total % results.size() != 0 || !keys::AlgorithmOfSignature(total / results.size()))
    return false;
  const int size = static_cast<int>(total / results.size());

  auto next = results.begin();
  const auto take = [&](CodedInputStream& input, int bytes) {
    for (; bytes >= size && next != results.end(); bytes -= size, ++next) {
      const void* data = nullptr;
      if (int run = 0; input.GetDirectBufferPointer(&data, &run) && run >= size) {
        input.Skip(size);
      } else if (input.ReadString(&replies->joined.emplace_back(), size)) {
        data = replies->joined.back().data();
      } else {
        return false;
      }
      next->signature =
          SharedBytes(replies, std::string_view(static_cast<const char*>(data), size));
    }
    return bytes == 0;
  };
  for (grpc::ByteBuffer& reply : replies->received) {
    const auto first = next;
    uint32_t key_version = 0;
    if (!Scan(reply, key_version, take)) return false;
    for (Signed& result : std::span(first, next)) result.key_version = key_version;
  }
  return true;
}

}  // namespace

size_t CountPackable(std::span<const Message> messages) {
  size_t bytes = 0;
  const auto end = std::ranges::find_if(messages, [&](const Message& message) {
    return message.kind != Message::Kind::kPure || message.payload.size() > limits::kMessageBytes ||
           message.context.size() > kMaxContextBytes ||
           AsText(message.context) != AsText(messages[0].context) ||
           (bytes += message.payload.size()) > limits::kRequestBytes / 4;
  });
  return end - messages.begin();
}

v1::SignPackedRequest Pack(const KeyName& key, std::span<const Message> messages,
                           bool deterministic) {
  auto request = RequestFor<v1::SignPackedRequest>(key);
  request.set_deterministic(deterministic);
  request.set_context(std::string(AsText(messages[0].context)));
  for (const Message& message : messages) {
    *request.mutable_messages() += AsText(message.payload);
    request.add_lengths(static_cast<uint32_t>(message.payload.size()));
  }
  return request;
}

std::optional<size_t> PackedBytes(grpc::ByteBuffer& reply) {
  size_t bytes = 0;
  uint32_t key_version = 0;
  const auto skip = [&](CodedInputStream& input, int size) {
    bytes += size;
    return input.Skip(size);
  };
  return Scan(reply, key_version, skip) ? std::optional(bytes) : std::nullopt;
}

grpc::Status CallPacked(const std::shared_ptr<grpc::Channel>& channel, grpc::ClientContext& context,
                        const v1::SignPackedRequest& request, std::span<Signed> results) {
  grpc::CompletionQueue events;
  const auto done = [&] {
    void* tag = nullptr;
    bool ok = false;
    return events.Next(&tag, &ok) && ok;
  };
  context.set_initial_metadata_corked(true);  // so the call starts with its one write
  const auto call =
      grpc::GenericStub(channel).PrepareCall(&context, "/sigmill.v1.Signer/SignPacked", &events);
  call->StartCall(nullptr);
  const grpc::Slice wire(request.SerializeAsString());
  call->WriteLast(grpc::ByteBuffer(&wire, 1), {}, &events);
  done();
  const auto replies = std::make_shared<Replies>();
  do {
    if (replies->received.size() > results.size()) context.TryCancel();
    call->Read(&replies->received.emplace_back(), &events);
  } while (done());
  replies->received.pop_back();
  grpc::Status status;
  call->Finish(&status, &events);
  done();
  if (!status.ok() || Unpack(replies, results)) return status;
  return {grpc::StatusCode::DATA_LOSS, "the replies have the wrong number of signatures"};
}

}  // namespace sigmill::client
