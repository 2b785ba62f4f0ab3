// A message of any size, which need not be in memory. One of over 1 MiB is hashed here and goes on
// as mu, which depends on the key. Its signature is ordinary ML-DSA all the same.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "client/signer.h"

namespace sigmill::client {

class Document {
 public:
  // Gives the next bytes, which stay valid until it is called again, and none at the end.
  using Reader = std::function<absl::StatusOr<std::string_view>()>;

  // `rest`, if there is one, reads what follows the payload. It is read once, unless there is a
  // `rewind` that starts it anew.
  explicit Document(const Message& start = {}, Reader rest = {}, std::function<bool()> rewind = {})
      : start_(start), rest_(std::move(rest)), rewind_(std::move(rewind)) {}

  [[nodiscard]] Bytes context() const { return start_.context; }
  [[nodiscard]] bool large() const;

  [[nodiscard]] bool rereadable() const { return !rest_ || rewind_; }

  // Whether it is a pure message that can be framed.
  [[nodiscard]] absl::Status CheckPure() const;

  // Gives `take` all of it, in pieces of any size, or until that returns false.
  absl::Status Read(const std::function<bool(Bytes)>& take);

  // For HashML-DSA.
  absl::StatusOr<std::string> Digest(const PreHash& function);

  // Hashes a large one to its mu under each of the keys, unless it has all of those.
  void Reduce(std::span<const VersionedPublicKey> keys);

  // What to give a signer for that version of the key.
  [[nodiscard]] absl::StatusOr<Message> For(uint32_t version) const;

  // It cannot be reduced, for this reason.
  void Fail(const absl::Status& why) { fault_.Update(why); }

 private:
  Message start_;
  Reader rest_;
  std::function<bool()> rewind_;
  bool read_ = false;                // `rest` has been begun
  std::map<uint32_t, WideSeed> mu_;  // by key version
  absl::Status fault_;
};

}  // namespace sigmill::client
