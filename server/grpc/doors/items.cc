#include "server/grpc/doors/items.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/item.h"
#include "base/limits.h"
#include "base/status.h"
#include "google/protobuf/io/coded_stream.h"
#include "server/grpc/wire.h"

namespace sigmill::server {
namespace {

constexpr int kResultsField = v1::SignBatchResponse::kResultsFieldNumber;
static_assert(kResultsField == v1::SignStreamResponse::kResultsFieldNumber);

// A tag and two bytes of length: what a signature's field has, and the most that others here have.
constexpr size_t kFieldHeadBytes = 3;
static_assert(MlDsa87::kSignatureBytes + 2 * (limits::kIdBytes + kFieldHeadBytes) < (1 << 14));

constexpr size_t kErrorMessageBytes = 2000;                         // at most
static_assert(kErrorMessageBytes + 16 < MlDsa44::kSignatureBytes);  // with its code and tags

// The head of a field that holds `size` bytes.
void StartField(uint32_t number, size_t size, std::string& out) {
  using google::protobuf::io::CodedOutputStream;
  uint8_t head[16];
  uint8_t* const length = CodedOutputStream::WriteTagToArray(number << 3 | kDelimited, head);
  out += AsText({head, CodedOutputStream::WriteVarint64ToArray(size, length)});
}

grpc::Slice SliceOf(const SignatureBuffer& buffer, size_t bytes) {
  if (buffer == nullptr) return {};
  return {buffer.get(), bytes, [](void* owner) { delete static_cast<SignatureBuffer*>(owner); },
          new SignatureBuffer(buffer)};
}

size_t ResultBytes(const v1::Item& item, Algorithm algorithm) {
  // The result, its id, and its signature or its shorter error.
  return 3 * kFieldHeadBytes + EchoedId(item).size() + SignatureBytes(algorithm);
}

}  // namespace

absl::StatusOr<Message> ToMessage(const v1::Item& item) {
  SIGMILL_RETURN_IF_ERROR(CheckNoUnknownFields(item));
  if (item.id().size() > limits::kIdBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the id has ", item.id().size(), " bytes; the limit is ", limits::kIdBytes));
  }
  const Bytes context = AsBytes(item.context());
  if (item.has_message()) return Message::Pure(AsBytes(item.message()), context);
  if (item.has_mu()) return Message{Message::Kind::kMu, AsBytes(item.mu()), context};
  if (!item.has_prehash()) {
    return absl::InvalidArgumentError("the item has no payload: set message, mu or prehash");
  }
  SIGMILL_RETURN_IF_ERROR(CheckNoUnknownFields(item.prehash()));
  SIGMILL_ASSIGN_OR_RETURN(const PreHash* const hash, FindPreHash(item.prehash().hash()));
  return Message::PreHashed(*hash, AsBytes(item.prehash().digest()), context);
}

const std::string& EchoedId(const v1::Item& item) {
  return item.id().size() <= 2 * limits::kIdBytes ? item.id() : v1::Item::default_instance().id();
}

void SetError(const absl::Status& status, v1::Error& error) {
  error.set_code(status.raw_code());
  error.set_message(std::string(status.message().substr(0, kErrorMessageBytes)));
}

size_t ReplyBytes(Items::const_iterator first, int count, Algorithm algorithm) {
  size_t bytes = 0;
  for (int i = 0; i < count; ++i) bytes += ResultBytes(first[i], algorithm);
  return bytes;
}

int ItemsThatFit(const Items& items, int first, Algorithm algorithm) {
  size_t bytes = 6;  // key_version
  int end = first;
  for (; end < items.size(); ++end) {
    bytes += ResultBytes(items[end], algorithm);
    if (bytes > limits::kReplyBytes) break;
  }
  return end - first;
}

std::vector<grpc::Slice> EncodeSignatures(int field, const Signing& signing) {
  std::string head;
  StartField(field, signing.signature_bytes(), head);
  return {grpc::Slice(head), SliceOf(signing.signatures(), signing.signature_bytes())};
}

EncodedResults::EncodedResults(Signing& signing, Items::const_iterator first, int count)
    : signing_(&signing) {
  const size_t size = SignatureBytes(signing.algorithm());
  signing.Reserve(count);
  gaps_.reserve(count);
  v1::SignResult result;
  for (int i = 0; i < count; ++i) {
    result.Clear();
    result.set_id(EchoedId(first[i]));
    const absl::Status added = signing.Add(ToMessage(first[i]));
    if (!added.ok()) SetError(added, *result.mutable_error());
    const size_t own = result.ByteSizeLong();
    StartField(kResultsField, own + (added.ok() ? kFieldHeadBytes + size : 0), rest_);
    if (own != 0) result.AppendToString(&rest_);
    if (!added.ok()) continue;
    StartField(v1::SignResult::kSignatureFieldNumber, size, rest_);
    gaps_.push_back(rest_.size());
  }
}

std::vector<grpc::Slice> EncodedResults::operator()() const {
  const size_t size = SignatureBytes(signing_->algorithm());
  const uint8_t* signature = signing_->signatures().get();
  const uint8_t* const rest = AsBytes(rest_).data();
  const size_t bytes = rest_.size() + gaps_.size() * size;
  const SignatureBuffer reply = signing_->NewReply(bytes);
  uint8_t* out = reply.get();
  size_t done = 0;
  for (const size_t gap : gaps_) {
    out = std::copy(rest + std::exchange(done, gap), rest + gap, out);
    out = std::copy_n(std::exchange(signature, signature + size), size, out);
  }
  std::copy(rest + done, rest + rest_.size(), out);
  return {SliceOf(reply, bytes)};
}

}  // namespace sigmill::server
