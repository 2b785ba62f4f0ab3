#include "server/grpc/wire.h"

#include <grpc/grpc_security_constants.h>
#include <grpcpp/support/proto_buffer_reader.h>
#include <zlib.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/limits.h"
#include "base/retry.h"
#include "base/status.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/gzip_stream.h"

namespace sigmill::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedInputStream;

constexpr uint32_t kVarint = 0;
constexpr uint32_t kFixed64 = 1;
constexpr uint32_t kGroup = 3;
constexpr uint32_t kFixed32 = 5;

absl::StatusOr<std::optional<Sha256Digest>> TokenOf(const grpc::ServerContext& context) {
  const auto [first, end] = context.client_metadata().equal_range("authorization");
  if (first == end) return std::nullopt;
  return BearerToken({first->second.data(), first->second.size()}, std::distance(first, end));
}

std::string CertificatesOf(const grpc::ServerContext& context) {
  const std::shared_ptr<const grpc::AuthContext> auth = context.auth_context();
  std::string chain;
  if (auth == nullptr) return chain;
  for (const char* name :
       {GRPC_X509_PEM_CERT_PROPERTY_NAME, GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME}) {
    for (const grpc::string_ref& pem : auth->FindPropertyValues(name)) {
      chain.append(pem.data(), pem.size());
    }
  }
  return chain;
}

bool SkipValue(CodedInputStream& input, uint32_t wire_type) {
  uint64_t number = 0;
  int size = 0;
  if (wire_type == kVarint) return input.ReadVarint64(&number);
  if (wire_type == kDelimited) return input.ReadVarintSizeAsInt(&size) && input.Skip(size);
  return (wire_type == kFixed64 && input.Skip(8)) || (wire_type == kFixed32 && input.Skip(4));
}

// No request has a field of fixed width.
uint32_t WireTypeOf(const FieldDescriptor& field) {
  const bool delimited = field.cpp_type() == FieldDescriptor::CPPTYPE_STRING ||
                         field.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE;
  return delimited ? kDelimited : kVarint;
}

// Takes one from `budget` for each field that parsing would allocate for: an element of a list, or
// an unknown field. Returns false if the budget runs out.
bool FitsBudget(CodedInputStream& input, const google::protobuf::Descriptor& type, size_t& budget) {
  while (const uint32_t tag = input.ReadTag()) {
    const FieldDescriptor* const field = type.FindFieldByNumber(static_cast<int>(tag >> 3));
    const uint32_t wire_type = tag & 7;
    if (field != nullptr && field->is_packed() && wire_type == kDelimited) {
      const auto outer = input.ReadLengthAndPushLimit();
      for (uint64_t number = 0; input.BytesUntilLimit() > 0 && input.ReadVarint64(&number);) {
        if (budget-- == 0) return false;
      }
      input.PopLimit(outer);
      continue;
    }
    const bool known = field != nullptr && wire_type == WireTypeOf(*field);
    if (wire_type == kGroup || ((!known || field->is_repeated()) && budget-- == 0)) return false;
    if (known && field->message_type() != nullptr) {
      const auto outer = input.ReadLengthAndPushLimit();
      if (!FitsBudget(input, *field->message_type(), budget)) return false;
      input.PopLimit(outer);
    } else if (!SkipValue(input, wire_type)) {
      break;  // the parser will say so
    }
  }
  return true;
}

// About how many items it has, and nothing if those are too many. Each takes two bytes at least.
std::optional<size_t> CountItems(grpc::ByteBuffer& wire, const google::protobuf::Descriptor& type) {
  constexpr size_t kNotWorthCounting = 128;
  if (wire.Length() <= kNotWorthCounting) return wire.Length() / 2;
  size_t budget = limits::kRequestItems;
  grpc::ProtoBufferReader reader(&wire);
  CodedInputStream input(&reader);
  if (!FitsBudget(input, type, budget)) return std::nullopt;
  return limits::kRequestItems - budget;
}

// Returns whether zlib knows its form.
absl::StatusOr<bool> Inflate(grpc::ByteBuffer& wire, absl::FunctionRef<absl::Status(size_t)> hold) {
  constexpr size_t kWithoutAsking = size_t{1} << 20;
  std::vector<grpc::Slice> pieces;
  {
    grpc::ProtoBufferReader reader(&wire);
    google::protobuf::io::GzipInputStream inflater(&reader);
    const void* piece = nullptr;
    size_t total = 0;
    for (int size = 0; inflater.Next(&piece, &size); pieces.emplace_back(piece, size)) {
      if ((total += size) > limits::kRequestBytes) {
        return absl::ResourceExhaustedError("the request inflates to over 16 MiB; split it");
      }
      if (total > kWithoutAsking) SIGMILL_RETURN_IF_ERROR(hold(limits::kRequestBytes));
    }
    if (inflater.ZlibErrorCode() != Z_STREAM_END) {
      if (total == 0) return false;
      return absl::InvalidArgumentError("the request is compressed, but does not inflate");
    }
  }
  grpc::ByteBuffer(pieces.data(), pieces.size()).Swap(&wire);
  return true;
}

absl::Status ParsePlain(grpc::ByteBuffer& plain, size_t wire_bytes,
                        google::protobuf::Message& request,
                        absl::FunctionRef<absl::Status(size_t)> hold) {
  constexpr size_t kItemBytes = 192;  // parsed, and in the queue
  const std::optional<size_t> items = CountItems(plain, *request.GetDescriptor());
  if (!items) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the request has more than ", limits::kRequestItems, " items or unknown fields; split it"));
  }
  SIGMILL_RETURN_IF_ERROR(hold(wire_bytes + plain.Length() + *items * kItemBytes));
  grpc::ProtoBufferReader reader(&plain);
  if (request.ParseFromZeroCopyStream(&reader) && reader.status().ok()) {
    return CheckNoUnknownFields(request);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the request is not a valid ", request.GetTypeName(),
                   ": it is damaged, or one of its strings is not UTF-8"));
}

}  // namespace

std::shared_ptr<const Origin> OriginOf(const grpc::ServerContext& context,
                                       const Listener& listener) {
  auto origin = std::make_shared<Origin>(context.peer(), TokenOf(context));
  if (origin->token.ok() && !*origin->token) origin->certificates = CertificatesOf(context);
  const auto left = context.deadline() - std::chrono::system_clock::now();
  if (left < std::chrono::days(365)) origin->deadline = Clock::now() + left;
  origin->own_user = listener.IsOwnUser(origin->peer);
  origin->merged = context.client_metadata().contains(limits::kMergedHeader);
  return origin;
}

// gRPC does not say which requests are compressed. None of those is a valid request as it stands.
absl::Status ParseRequest(const grpc::ByteBuffer& wire, google::protobuf::Message& request,
                          absl::FunctionRef<absl::Status(size_t)> hold) {
  grpc::ByteBuffer plain = wire;  // which shares its bytes
  absl::Status parsed = ParsePlain(plain, wire.Length(), request, hold);
  if (parsed.ok() || Hint(parsed, kRetryAfterMs)) return parsed;
  SIGMILL_ASSIGN_OR_RETURN(const bool inflated, Inflate(plain, hold));
  return inflated ? ParsePlain(plain, wire.Length(), request, hold) : parsed;
}

absl::Status CheckNoUnknownFields(const google::protobuf::Message& message) {
  const auto& unknown = message.GetReflection()->GetUnknownFields(message);
  if (unknown.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("this server does not know field ",
                                                 unknown.field(0).number(), " of ",
                                                 message.GetTypeName()));
}

absl::Status SerializeReply(const google::protobuf::Message& reply,
                            std::vector<grpc::Slice> encoded, grpc::ByteBuffer& wire) {
  const grpc::Slice& own = encoded.emplace_back(reply.ByteSizeLong());
  if (!reply.SerializeToArray(const_cast<uint8_t*>(own.begin()), static_cast<int>(own.size()))) {
    return absl::InternalError("the reply could not be serialised");
  }
  grpc::ByteBuffer(encoded.data(), encoded.size()).Swap(&wire);
  return absl::OkStatus();
}

grpc::Status ToGrpc(const absl::Status& status, grpc::ServerContext& context) {
  if (status.ok()) return grpc::Status::OK;
  for (const char* hint : kHints) {
    if (const auto value = Hint(status, hint)) {
      context.AddTrailingMetadata(hint, std::to_string(*value));
    }
  }
  if (absl::IsInternal(status)) context.AddTrailingMetadata(kServerFault, "1");
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

}  // namespace sigmill::server
