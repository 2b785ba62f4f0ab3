// What is signed: the framing of FIPS 204 §5.2 and §5.4, and the message representative mu.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "mldsa/params.h"
#include "mldsa/shake.h"

namespace sigmill {

// A hash function that HashML-DSA may use.
struct PreHash {
  std::string_view name;  // as ACVP spells it
  size_t digest_bytes;
  std::array<uint8_t, 11> oid;  // DER
};

std::span<const PreHash> PreHashes();

// Null if there is none of that name.
const PreHash* PreHashNamed(std::string_view name);

// A view of one input to sign or verify. The caller keeps the bytes alive.
struct Message {
  enum class Kind : uint8_t { kPure = 0, kPreHashed = 1, kMu };  // 0 and 1 are the domain bytes

  static Message Pure(Bytes message, Bytes context = {}) {
    return {Kind::kPure, message, context, nullptr};
  }
  static Message PreHashed(const PreHash& hash, Bytes digest, Bytes context = {}) {
    return {Kind::kPreHashed, digest, context, &hash};
  }
  static Message Mu(Bytes mu) { return {Kind::kMu, mu, {}, nullptr}; }

  Kind kind = Kind::kPure;
  Bytes payload;
  Bytes context;
  const PreHash* hash = nullptr;
};

// Why the message cannot be framed, if it cannot. Back ends take only messages that pass.
std::optional<std::string> FramingFault(const Message& message);

// FIPS 204 §5.4 wants a digest of 2 lambda bits or more.
std::optional<std::string> PreHashFault(const PreHash& hash, Algorithm algorithm);

// The input of mu's hash, tr | M', read piecewise without being put together.
class MuInput {
 public:
  MuInput(const WideSeed& tr, const Message& message);

  [[nodiscard]] size_t size() const;

  // Copies the bytes from `offset` on into `out`, as far as either goes. Returns how many.
  size_t Read(size_t offset, MutableBytes out) const;

  // Valid while this object lives.
  [[nodiscard]] std::array<Bytes, 5> parts() const {
    return {tr_, header_, context_, oid_, payload_};
  }

 private:
  Bytes tr_;
  std::array<uint8_t, 2> header_;
  Bytes context_;
  Bytes oid_;
  Bytes payload_;
};

// tr = H(pk, 64).
WideSeed HashPublicKey(Bytes public_key);

// mu = H(tr | M', 64), or the mu that the message carries.
WideSeed ComputeMu(const WideSeed& tr, const Message& message);

}  // namespace sigmill
