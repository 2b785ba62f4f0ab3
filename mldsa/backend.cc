#include "mldsa/backend.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "mldsa/secret.h"

namespace sigmill {
namespace {

Result<> CheckSize(Algorithm algorithm, const char* what, size_t size, size_t expected) {
  if (size == expected) return {};
  return Error{"an " + std::string(Name(algorithm)) + " " + what + " has " +
               std::to_string(expected) + " bytes, not " + std::to_string(size)};
}

template <class Item>
Result<> CheckFraming(std::span<Item> items) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (const auto fault = FramingFault(items[i].message)) {
      return Error{"item " + std::to_string(i) + ": " + *fault};
    }
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<SigningKey>> Worker::PrepareSigningKey(Algorithm algorithm, Bytes sk) {
  SIGMILL_TRY(CheckSize(algorithm, "private key", sk.size(), PrivateKeyBytes(algorithm)));
  if (!SecretsInRange(algorithm, sk)) {
    return Error{"the private key has a coefficient of s1 or s2 outside [-eta, eta]"};
  }
  return DoPrepareSigningKey(algorithm, sk);
}

Result<std::unique_ptr<VerifyingKey>> Worker::PrepareVerifyingKey(Algorithm algorithm, Bytes pk) {
  SIGMILL_TRY(CheckSize(algorithm, "public key", pk.size(), PublicKeyBytes(algorithm)));
  return DoPrepareVerifyingKey(algorithm, pk);
}

Result<> Worker::Sign(Algorithm algorithm, std::span<const SignItem> items, const Checks& checks) {
  Result<> result = CheckFraming(items);
  if (result.ok() && !items.empty()) result = DoSignAndCheck(algorithm, items, checks);
  if (!result.ok()) {
    for (const SignItem& item : items) Wipe(item.signature, SignatureBytes(algorithm));
  }
  return result;
}

Result<> Worker::DoSignAndCheck(Algorithm algorithm, std::span<const SignItem> items,
                                const Checks& checks) {
  SIGMILL_TRY(DoSign(algorithm, items));
  if (checks.meanwhile) checks.meanwhile();
  if (checks.keys.empty()) return {};
  std::vector<VerifyItem> claims(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    claims[i] = {checks.keys[i], items[i].message, {items[i].signature, SignatureBytes(algorithm)}};
  }
  SIGMILL_TRY(DoVerify(algorithm, claims));
  return std::ranges::all_of(claims, &VerifyItem::valid) ? Result<>() : DoesNotVerify();
}

Result<> Worker::Verify(Algorithm algorithm, std::span<VerifyItem> items) {
  Result<> result = CheckFraming(items);
  if (result.ok() && !items.empty()) result = DoVerify(algorithm, items);
  if (!result.ok()) {
    for (VerifyItem& item : items) item.valid = false;
  }
  return result;
}

Error AttemptsExhausted() {
  return {"no signature was accepted in " + std::to_string(kMaxAttempts) + " attempts"};
}

Error DoesNotVerify() {
  return {.message = "a new signature does not verify", .wrong_result = true};
}

bool SecretsInRange(Algorithm algorithm, Bytes sk) {
  return WithParams(algorithm, [&]<class P>(P) {
    // A field holds eta - s, so it may not pass 2 * eta: its top bit must stand alone. Sixteen
    // fields are tested at a time.
    static_assert(2 * P::kEta == 1 << (P::kEtaBits - 1));
    uint64_t tops = 0;
    for (int i = 0; i < 16; ++i) tops |= uint64_t{2 * P::kEta} << (i * P::kEtaBits);
    const uint64_t rests = tops - (tops >> (P::kEtaBits - 1));
    uint64_t beyond = 0;
    for (int at = P::kS1Offset; at < P::kT0Offset; at += 2 * P::kEtaBits) {
      uint64_t fields = 0;
      std::memcpy(&fields, &sk[at], 2 * P::kEtaBits);
      beyond |= fields & tops & ((fields & rests) + rests);
    }
    return Declassified(beyond == 0);  // whether a key is well formed is public
  });
}

}  // namespace sigmill
