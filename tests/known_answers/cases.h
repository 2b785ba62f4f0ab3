// Signs and verifies lists of cases that each bring their own key. They go to the back end
// together, so these are also tests of batches that mix keys.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "mldsa/shake.h"
#include "tests/known_answers/suite.h"

namespace sigmill::known_answers {

struct Case {
  [[nodiscard]] Message message() const { return {kind, payload, context, hash}; }

  std::string name{};
  Buffer key{};  // sk or pk
  Message::Kind kind = Message::Kind::kPure;
  Buffer payload{};
  Buffer context{};
  const PreHash* hash = nullptr;
  Buffer rnd = Buffer(kSeedBytes);
  Buffer signature{};
  bool valid = false;
};

// The smallest simulated GPU has room for this many keys, with some to spare.
inline constexpr size_t kKeysPerBatch = 20;

// Sets each signature.
inline void SignCases(Worker& worker, Algorithm algorithm, std::span<Case> cases) {
  while (!cases.empty()) {
    std::vector<std::unique_ptr<SigningKey>> keys;
    std::vector<SignItem> items;
    for (Case& c : cases.first(std::min(kKeysPerBatch, cases.size()))) {
      keys.push_back(Must(worker.PrepareSigningKey(algorithm, c.key)));
      c.signature = Buffer(SignatureBytes(algorithm));
      items.push_back({keys.back().get(), c.message(), c.rnd.data(), c.signature.data()});
    }
    Must(worker.Sign(algorithm, items));
    cases = cases.subspan(items.size());
  }
}

// Requires each verdict to be the case's.
inline void VerifyCases(Worker& worker, Algorithm algorithm, std::span<const Case> cases) {
  while (!cases.empty()) {
    std::vector<std::unique_ptr<VerifyingKey>> keys;
    std::vector<VerifyItem> items;
    for (const Case& c : cases.first(std::min(kKeysPerBatch, cases.size()))) {
      keys.push_back(Must(worker.PrepareVerifyingKey(algorithm, c.key)));
      items.push_back({keys.back().get(), c.message(), c.signature, !c.valid});
    }
    Must(worker.Verify(algorithm, items));
    for (size_t i = 0; i < items.size(); ++i) {
      Require(items[i].valid == cases[i].valid,
              std::string(Name(algorithm)) + " " + cases[i].name + ": wrong verdict");
    }
    cases = cases.subspan(items.size());
  }
}

inline Buffer Draw(Shake128& source, size_t size) {
  Buffer bytes(size);
  source.Squeeze(bytes);
  return bytes;
}

inline Buffer PrivateKeyOf(const KeyPair& pair) {
  return {pair.private_key.begin(), pair.private_key.end()};
}

}  // namespace sigmill::known_answers
