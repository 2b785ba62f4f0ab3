#include "server/work.h"

#include "base/status.h"
#include "google/protobuf/wire_format_lite.h"
#include "proto/limits.h"
#include "server/validation.h"

namespace sigmill::server {
namespace {

constexpr int kResultsField = v1::SignBatchResponse::kResultsFieldNumber;
static_assert(kResultsField == v1::SignStreamResponse::kResultsFieldNumber);

// A tag and two bytes of length: what a signature's field has, and the most that others here have.
constexpr size_t kFieldHeadBytes = 3;
static_assert(MlDsa87::kSignatureBytes + 2 * (limits::kIdBytes + kFieldHeadBytes) < (1 << 14));
static_assert(kErrorMessageBytes + 16 < MlDsa44::kSignatureBytes);  // with its code and tags

// Writes the head of a field that holds `size` bytes, and returns where those go.
uint8_t* StartField(int number, size_t size, uint8_t* out) {
  using Format = google::protobuf::internal::WireFormatLite;
  out = Format::WriteTagToArray(number, Format::WIRETYPE_LENGTH_DELIMITED, out);
  return Format::WriteUInt64NoTagToArray(size, out);
}

}  // namespace

size_t ResultBytes(const v1::Item& item, Algorithm algorithm) {
  // The result, its id, and its signature or its shorter error.
  return 3 * kFieldHeadBytes + EchoedId(item).size() + SignatureBytes(algorithm);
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

// Adds an item that has no place for its signature yet.
absl::Status SignWork::Admit(absl::StatusOr<Message> message) {
  if (message.ok()) {
    if (absl::Status refusal = call_.MaySign(*message); !refusal.ok()) message = std::move(refusal);
  }
  call_.NoteItem(message);
  if (message.ok()) items_.push_back({*message, nullptr});
  return message.status();
}

absl::Status SignWork::Add(absl::StatusOr<Message> message, std::string& signature) {
  SIGMILL_RETURN_IF_ERROR(Admit(std::move(message)));
  signature.resize(SignatureBytes(key_.pair->algorithm()));
  items_.back().signature = reinterpret_cast<uint8_t*>(signature.data());
  return absl::OkStatus();
}

void SignWork::AddAll(Items::const_iterator first, int count) {
  const Algorithm algorithm = key_.pair->algorithm();
  const size_t signature_bytes = SignatureBytes(algorithm);
  size_t most = 0;
  for (int i = 0; i < count; ++i) most += ResultBytes(first[i], algorithm);
  encoded = grpc::Slice(most);
  auto* out = const_cast<uint8_t*>(encoded.begin());

  items_.reserve(count);
  v1::SignResult rest;  // all but the signature
  for (int i = 0; i < count; ++i) {
    rest.Clear();
    rest.set_id(EchoedId(first[i]));
    const absl::Status status = Admit(ToMessage(first[i], algorithm));
    if (!status.ok()) SetError(status, *rest.mutable_error());
    const size_t size = rest.ByteSizeLong() + (status.ok() ? kFieldHeadBytes + signature_bytes : 0);
    out = rest.SerializeWithCachedSizesToArray(StartField(kResultsField, size, out));
    if (!status.ok()) continue;
    items_.back().signature =
        StartField(v1::SignResult::kSignatureFieldNumber, signature_bytes, out);
    out = items_.back().signature + signature_bytes;
  }
  encoded = encoded.sub(0, out - encoded.begin());
}

std::optional<Request> SignWork::ForEngine() {
  if (items_.empty()) return std::nullopt;
  return SignRequest{key_.pair, items_, deterministic_};
}

absl::Status VerifyWork::Add(const v1::Item& item, const std::string& signature,
                             const absl::Status& fault) {
  const absl::StatusOr<Message> message =
      fault.ok() ? ToMessage(item, key_ != nullptr ? key_->algorithm : kAlgorithms[0]) : fault;
  call_.NoteItem(message);
  SIGMILL_RETURN_IF_ERROR(message.status());
  items_.push_back({*message, AsBytes(signature)});
  return absl::OkStatus();
}

std::optional<Request> VerifyWork::ForEngine() {
  if (key_ == nullptr || items_.empty()) return std::nullopt;
  return VerifyRequest{key_, items_};
}

}  // namespace sigmill::server
