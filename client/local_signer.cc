#include "client/local_signer.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/item.h"
#include "base/status.h"
#include "client/any_size.h"

namespace sigmill::client {

absl::StatusOr<std::shared_ptr<Engine>> LocalSigner::StartEngine(EngineOptions options) {
  options.queue = kUnboundedQueue;
  options.gpus_after = kGpuStartTime;
  return Engine::Start(std::move(options));
}

LocalSigner::LocalSigner(std::shared_ptr<Engine> engine, const keys::PublicKeys& keys)
    : engine_(std::move(engine)) {
  for (const auto& key : keys) {
    nameless_.push_back({key, nullptr, static_cast<uint32_t>(nameless_.size())});
  }
}

absl::StatusOr<LocalSigner::Key> LocalSigner::Find(const KeyName& key, keys::Use use) const {
  if (nameless_.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* const found,
                             directory_.Find(key.name, key.version, use));
    return Key{found->public_key, found->pair, found->version};
  }
  const Key& found = nameless_.at(key.version);
  if (use != keys::Use::kSign || found.pair != nullptr) return found;
  return absl::FailedPreconditionError("a public key cannot sign");
}

absl::StatusOr<SignatureBuffer> LocalSigner::Run(Request request) {
  const Outcome outcome = engine_->Run(std::move(request));
  const std::lock_guard lock(mutex_);
  for (const Outcome::Share& share : outcome.shares) backends_.emplace(share.backend);
  SIGMILL_RETURN_IF_ERROR(outcome.status);
  return outcome.signatures;
}

absl::StatusOr<std::vector<Signed>> LocalSigner::Sign(const KeyName& name,
                                                      std::span<const Message> messages,
                                                      bool deterministic) {
  SIGMILL_ASSIGN_OR_RETURN(const Key key, Find(name, keys::Use::kSign));
  const Algorithm algorithm = key.pair->algorithm();
  std::vector<Signed> results(messages.size());
  std::vector<Message> items;
  items.reserve(messages.size());
  for (size_t i = 0; i < messages.size(); ++i) {
    absl::Status fault = CheckItem(messages[i]);
    if (!short_prehash_) fault.Update(CheckStrength(messages[i].hash, algorithm));
    if (!fault.ok()) {
      results[i] = {std::move(fault)};
      continue;
    }
    results[i] = {SharedBytes(), key.version};
    items.push_back(messages[i]);
  }
  SIGMILL_ASSIGN_OR_RETURN(const SignatureBuffer signatures,
                           Run(SignRequest{key.pair, items, deterministic}));
  const uint8_t* next = signatures.get();
  for (Signed& result : results) {
    if (!result.signature.ok()) continue;
    *result.signature = {signatures, AsText({next, SignatureBytes(algorithm)})};
    next += SignatureBytes(algorithm);
  }
  return results;
}

absl::StatusOr<std::vector<Verdict>> LocalSigner::Verify(const KeyName& name,
                                                         std::span<const SignedMessage> claims) {
  SIGMILL_ASSIGN_OR_RETURN(const Key key, Find(name, keys::Use::kVerify));
  std::vector<Verdict> verdicts;
  std::vector<VerifyRequest::Item> items;
  for (const auto& [message, signature] : claims) {
    const absl::Status fault = CheckItem(message);
    verdicts.push_back(fault.ok() ? Verdict(false) : fault);
    if (fault.ok()) items.push_back({message, signature});
  }
  SIGMILL_RETURN_IF_ERROR(Run(VerifyRequest{key.public_key, items}).status());
  auto item = items.begin();
  for (Verdict& verdict : verdicts) {
    if (verdict.ok()) verdict = item++->valid;
  }
  return verdicts;
}

absl::StatusOr<VersionedPublicKey> LocalSigner::GetPublicKey(const KeyName& name) {
  SIGMILL_ASSIGN_OR_RETURN(const Key key, Find(name, keys::Use::kVerify));
  const auto stored = directory_.Find(name.name, key.version, keys::Use::kVerify);
  return VersionedPublicKey{key.public_key, key.version,
                            stored.ok() ? (*stored)->certificate.value_or("") : ""};
}

absl::StatusOr<Signed> LocalSigner::SignLarge(const KeyName& name, Document& document,
                                              bool deterministic) {
  SIGMILL_ASSIGN_OR_RETURN(const std::vector<Signed> results,
                           SignAnySize(*this, name, {&document, 1}, deterministic));
  return results[0];
}

absl::StatusOr<std::map<std::string, KeyVersions>> LocalSigner::ListKeys() {
  std::map<std::string, KeyVersions> listed;
  for (const auto& [name, key] : directory_.keys()) {
    if (key.enabled().empty()) continue;
    SIGMILL_ASSIGN_OR_RETURN(listed[name], ListVersions({name}, Use::kVerify));
  }
  return listed;
}

absl::StatusOr<KeyVersions> LocalSigner::ListVersions(const KeyName& name, Use /*use*/) {
  KeyVersions listed;
  if (nameless_.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(const keys::Key* const key, directory_.Find(name.name));
    listed.enabled = key->enabled();
    listed.object_id = key->first_object_id();
  }
  for (const Key& key : nameless_) listed.enabled.push_back(key.version);
  if (listed.enabled.empty() || name.version != 0) {
    SIGMILL_RETURN_IF_ERROR(Find(name, keys::Use::kVerify).status());
  }
  if (const absl::StatusOr<Key> current = Find({name.name}, keys::Use::kVerify); current.ok()) {
    listed.current = current->version;
    listed.algorithm = current->public_key->algorithm;
  }
  return listed;
}

size_t LocalSigner::chunk_items() const {
  return std::clamp<size_t>(engine_->saturating_items() / 2, 1024, 1 << 15);
}

std::string LocalSigner::where() const {
  const std::lock_guard lock(mutex_);
  return backends_.empty() ? "here" : "on " + absl::StrJoin(backends_, " and ");
}

}  // namespace sigmill::client
