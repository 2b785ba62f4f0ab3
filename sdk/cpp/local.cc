#include "sigmill/local.h"

#include "base/status.h"
#include "base/text.h"
#include "client/local_signer.h"
#include "keys/formats/private_key.h"
#include "keys/formats/public_key_forms.h"
#include "sdk/cpp/items.h"

namespace sigmill::local {
namespace {

void OrThrow(const absl::Status& status) {
  if (!status.ok()) throw Error(std::string(status.message()));
}

template <class T>
T OrThrow(absl::StatusOr<T> result) {
  OrThrow(result.status());
  return *std::move(result);
}

Algorithm ToAlgorithm(std::string_view name) {
  if (const std::optional<Algorithm> algorithm = AlgorithmNamed(name)) return *algorithm;
  throw Error("unknown algorithm " + Quoted(name) + "; use ML-DSA-44, ML-DSA-65 or ML-DSA-87");
}

template <class T>
T ItemOrThrow(size_t index, absl::StatusOr<T> result) {
  if (!result.ok()) OrThrow(At("item " + std::to_string(index), result.status()));
  return *std::move(result);
}

}  // namespace

PrivateKey PrivateKey::Generate(std::string_view algorithm) {
  return PrivateKey(OrThrow(keys::Generate(ToAlgorithm(algorithm))));
}

PrivateKey PrivateKey::Parse(std::string_view encoded, std::string_view passphrase,
                             std::string_view algorithm) {
  keys::ParseOptions options = {SecretBytes(passphrase.begin(), passphrase.end())};
  if (!algorithm.empty()) options.algorithm = ToAlgorithm(algorithm);
  return PrivateKey(OrThrow(keys::ParsePrivateKey(AsBytes(encoded), options)).pair);
}

std::string PrivateKey::Export(std::string_view passphrase) const {
  const auto& pair = *static_cast<const KeyPair*>(pair_.get());
  return std::string(
      AsText(OrThrow(keys::EncodePrivateKey(pair, keys::BestForm(pair), keys::Format::kPem,
                                            SecretBytes(passphrase.begin(), passphrase.end())))));
}

std::string PrivateKey::PublicKey() const {
  return keys::PublicKeyPem(static_cast<const KeyPair*>(pair_.get())->public_key);
}

struct Signer::Parts {
  std::shared_ptr<Engine> engine;
};

Signer::Signer(std::string_view backend, int threads) {
  if (threads < 0 || threads > kMaxThreads) throw Error("threads must be from 0 to 4096");
  EngineOptions options;
  options.backend = backend;
  options.threads = threads;
  parts_ = std::make_unique<Parts>(OrThrow(client::LocalSigner::StartEngine(std::move(options))));
}

Signer::~Signer() = default;

std::vector<std::string> Signer::Sign(const PrivateKey& key, std::span<const Item> items,
                                      bool deterministic) {
  std::vector<Message> messages;
  for (const Item& item : items) messages.push_back(ItemOrThrow(messages.size(), ToMessage(item)));
  client::LocalSigner signer(parts_->engine, std::static_pointer_cast<const KeyPair>(key.pair_));
  std::vector<std::string> signatures;
  for (client::Signed& result : OrThrow(signer.Sign({}, messages, deterministic))) {
    signatures.emplace_back(ItemOrThrow(signatures.size(), std::move(result.signature)).view());
  }
  return signatures;
}

std::vector<bool> Signer::Verify(std::string_view public_key, std::span<const Item> items,
                                 std::span<const std::string> signatures) {
  if (items.size() != signatures.size()) throw Error("each item needs one signature");
  const keys::PublicKeys keys = OrThrow(keys::ParsePublicKeys(AsBytes(public_key)));
  client::LocalSigner signer(parts_->engine, keys);
  std::vector<client::SignedMessage> claims;
  for (size_t i = 0; i < items.size(); ++i) {
    claims.push_back({ItemOrThrow(i, ToMessage(items[i])), AsBytes(signatures[i])});
  }
  std::vector<bool> valid(items.size());
  for (uint32_t key = 0; key < keys.size(); ++key) {
    const std::vector<client::Verdict> verdicts = OrThrow(signer.Verify({"", key}, claims));
    for (size_t i = 0; i < items.size(); ++i) valid[i] = ItemOrThrow(i, verdicts[i]) || valid[i];
  }
  return valid;
}

}  // namespace sigmill::local
