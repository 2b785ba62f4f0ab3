#include "client/document.h"

#include <algorithm>
#include <vector>

#include "base/hasher.h"
#include "base/item.h"
#include "base/limits.h"
#include "base/status.h"

namespace sigmill::client {

bool Document::large() const { return rest_ || start_.payload.size() > limits::kMessageBytes; }

absl::Status Document::CheckPure() const {
  if (start_.kind == Message::Kind::kPure) return CheckItem(start_);
  return absl::InvalidArgumentError("it is far too long to be mu or a digest");
}

absl::Status Document::Read(const std::function<bool(Bytes)>& take) {
  if (read_ && !(rewind_ && rewind_())) {
    return absl::FailedPreconditionError("it has to be read a second time, so it must be a file");
  }
  for (bool wanted = take(start_.payload); wanted && rest_;) {
    read_ = true;
    SIGMILL_ASSIGN_OR_RETURN(const std::string_view piece, rest_());
    wanted = !piece.empty() && take(AsBytes(piece));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Document::Digest(const PreHash& function) {
  if (start_.kind != Message::Kind::kPure) {
    return absl::InvalidArgumentError("mu or a digest cannot be pre-hashed");
  }
  Hasher hasher(function);
  SIGMILL_RETURN_IF_ERROR(Read([&](Bytes piece) {
    hasher.Update(piece);
    return true;
  }));
  std::string digest(function.digest_bytes, 0);
  SIGMILL_RETURN_IF_ERROR(hasher.Finish(reinterpret_cast<uint8_t*>(digest.data())));
  return digest;
}

void Document::Reduce(std::span<const VersionedPublicKey> keys) {
  const auto known = [&](const VersionedPublicKey& key) { return mu_.contains(key.version); };
  if (!large() || std::ranges::all_of(keys, known)) return;
  Fail(CheckPure());
  if (!fault_.ok()) return;
  std::vector<Hasher> hashers;
  for (const VersionedPublicKey& key : keys) hashers.push_back(Hasher::ForMu(*key.key, context()));
  Fail(Read([&](Bytes piece) {
    for (Hasher& hasher : hashers) hasher.Update(piece);
    return true;
  }));
  for (size_t i = 0; i < keys.size(); ++i) Fail(hashers[i].Finish(mu_[keys[i].version].data()));
}

absl::StatusOr<Message> Document::For(uint32_t version) const {
  SIGMILL_RETURN_IF_ERROR(fault_);
  if (!large()) return start_;
  if (const auto mu = mu_.find(version); mu != mu_.end()) return Message::Mu(mu->second);
  return absl::FailedPreconditionError("it was hashed for another version of the key");
}

}  // namespace sigmill::client
