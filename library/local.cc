#include "sigmill/local.h"

#include "base/status.h"
#include "host/batches.h"
#include "keys/private_key.h"
#include "keys/public_key.h"
#include "library/items.h"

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

std::vector<Message> ToMessages(std::span<const Item> items, Algorithm algorithm) {
  std::vector<Message> messages;
  for (const Item& item : items) {
    absl::StatusOr<Message> message = ToMessage(item);
    if (message.ok() && message->hash != nullptr) {
      if (const auto fault = PreHashFault(*message->hash, algorithm)) {
        message = absl::InvalidArgumentError(*fault);
      }
    }
    if (!message.ok()) OrThrow(At("item " + std::to_string(messages.size()), message.status()));
    messages.push_back(*message);
  }
  return messages;
}

}  // namespace

PrivateKey PrivateKey::Generate(std::string_view algorithm) {
  return PrivateKey(OrThrow(keys::Generate(ToAlgorithm(algorithm))));
}

PrivateKey PrivateKey::Parse(std::string_view encoded, std::string_view passphrase,
                             std::string_view algorithm) {
  keys::ParseOptions options = {{passphrase.begin(), passphrase.end()}};
  if (!algorithm.empty()) options.algorithm = ToAlgorithm(algorithm);
  return PrivateKey(OrThrow(keys::ParsePrivateKey(AsBytes(encoded), options)).pair);
}

std::string PrivateKey::Export(std::string_view passphrase) const {
  const auto& pair = *static_cast<const KeyPair*>(pair_.get());
  return std::string(AsText(OrThrow(keys::EncodePrivateKey(
      pair, keys::BestForm(pair), keys::Format::kPem, {passphrase.begin(), passphrase.end()}))));
}

std::string PrivateKey::PublicKey() const {
  return keys::PublicKeyPem(static_cast<const KeyPair*>(pair_.get())->public_key);
}

struct Signer::Parts {
  std::unique_ptr<Engine> engine;
};

Signer::Signer(std::string_view backend, int threads) {
  if (threads < 0 || threads > kMaxThreads) throw Error("threads must be from 0 to 4096");
  EngineOptions options;
  options.backend = backend;
  options.threads = threads;
  options.queue = kUnboundedQueue;
  parts_ = std::make_unique<Parts>(OrThrow(Engine::Start(std::move(options))));
}

Signer::~Signer() = default;

std::vector<std::string> Signer::Sign(const PrivateKey& key, std::span<const Item> items,
                                      bool deterministic) {
  const auto pair = std::static_pointer_cast<const KeyPair>(key.pair_);
  std::vector<std::string> signatures;
  OrThrow(SignAll(*parts_->engine, pair, ToMessages(items, pair->algorithm()), deterministic,
                  signatures)
              .status);
  return signatures;
}

std::vector<bool> Signer::Verify(std::string_view public_key, std::span<const Item> items,
                                 std::span<const std::string> signatures) {
  if (items.size() != signatures.size()) throw Error("each item needs one signature");
  const auto key = OrThrow(keys::ParsePublicKey(AsBytes(public_key)));
  std::vector<VerifyRequest::Item> claims;
  for (const Message& message : ToMessages(items, key->algorithm)) {
    claims.push_back({message, AsBytes(signatures[claims.size()])});
  }
  OrThrow(parts_->engine->Run(VerifyRequest{key, claims}).status);
  std::vector<bool> valid;
  for (const VerifyRequest::Item& claim : claims) valid.push_back(claim.valid);
  return valid;
}

}  // namespace sigmill::local
