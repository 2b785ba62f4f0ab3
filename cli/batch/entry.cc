#include "cli/batch/entry.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace sigmill::cli {

void Entry::Fail(const absl::Status& status) {
  if (fault.ok() && !status.ok()) fault = At(line == 0 ? id : absl::StrCat("line ", line), status);
}

client::Document Entry::AsDocument(Progress& progress) {
  if (!rest) return client::Document(message());
  const auto read = [this, &progress] {
    const absl::StatusOr<std::string_view> piece = rest->ReadSome();
    fault = piece.status();
    unreadable = !piece.ok();
    if (piece.ok()) progress.Advance(0, piece->size());
    return piece;
  };
  if (!rest->size()) return client::Document(message(), read);
  return client::Document(message(), read, [this] { return rest->Seek(payload.size()).ok(); });
}

void Entry::ReplaceWithDigest(const PreHash& function, Progress& progress) {
  if (!fault.ok()) return;
  absl::StatusOr<std::string> digest = AsDocument(progress).Digest(function);
  Fail(digest.status());
  payload = std::move(digest).value_or("");
  borrowed.reset();
  rest.reset();
  kind = Message::Kind::kPreHashed;
  hash = &function;
}

void Entry::PrepareAsJwsPayload(bool is_token) {
  const size_t limit = (is_token ? 2 : 1) * kMaxJwsPayloadBytes;
  if (kind == Message::Kind::kMu || !context.empty()) {
    Fail(absl::InvalidArgumentError(
        "a JWS or an envelope has no context, and cannot be made from mu"));
  }
  if (fault.ok() && rest) {
    fault = rest->ReadPast(limit, payload);
    unreadable = !fault.ok();
  }
  rest.reset();
  if (payload.size() > limit) {
    Fail(absl::InvalidArgumentError(
        "it is over 16 MiB, which is too large for a JWS or an envelope"));
  }
}

}  // namespace sigmill::cli
