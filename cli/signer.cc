#include "cli/signer.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "cli/log.h"
#include "host/engine.h"
#include "keys/directory.h"
#include "keys/encoding.h"

namespace sigmill::cli {
namespace {

struct LocalKey {
  std::shared_ptr<const PublicKey> public_key;
  std::shared_ptr<const KeyPair> pair;  // null with --public-key
};
using LocalKeys = std::map<uint32_t, LocalKey>;

LocalKey FromPair(const std::shared_ptr<const KeyPair>& pair) {
  return {{pair, &pair->public_key}, pair};
}

absl::StatusOr<LocalKeys> LoadKeys(const Arguments& arguments) {
  if (!arguments.public_key_file.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(auto key, keys::LoadPublicKey(arguments.public_key_file));
    return LocalKeys{{0, {key, nullptr}}};
  }
  if (!arguments.key_file.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(auto pair, keys::LoadPrivateKey(arguments.key_file));
    return LocalKeys{{0, FromPair(pair)}};
  }
  if (arguments.key_directory.empty()) {
    return absl::InvalidArgumentError("--key needs --keys DIR or --server HOST:PORT");
  }
  SIGMILL_ASSIGN_OR_RETURN(const auto directory,
                           keys::KeyDirectory::Load(arguments.key_directory, arguments.key_name));
  SIGMILL_RETURN_IF_ERROR(
      At(arguments.key_directory, directory.Find(arguments.key_name, 0).status()));
  LocalKeys loaded;
  for (const auto& [version, key] : directory.keys().at(arguments.key_name)) {
    loaded[version] = FromPair(key.pair);
  }
  return loaded;
}

class LocalSigner final : public Signer {
 public:
  LocalSigner(LocalKeys keys, std::unique_ptr<Engine> engine)
      : keys_(std::move(keys)), engine_(std::move(engine)) {
    for (const auto& [version, key] : keys_) versions_.push_back(version);
  }

  absl::StatusOr<std::vector<client::Signed>> Sign(uint32_t version,
                                                   std::span<const Message> messages,
                                                   bool deterministic) override {
    const auto& [resolved, key] = Find(version);
    const std::string blank(SignatureBytes(key.pair->algorithm()), 0);
    std::vector<client::Signed> results(messages.size(), {blank, resolved});
    std::vector<SignRequest::Item> items;
    for (size_t i = 0; i < messages.size(); ++i) {
      items.push_back({messages[i], reinterpret_cast<uint8_t*>(results[i].signature->data())});
    }
    SIGMILL_RETURN_IF_ERROR(Run(SignRequest{key.pair, items, deterministic}));
    return results;
  }

  absl::StatusOr<std::vector<absl::StatusOr<bool>>> Verify(
      uint32_t version, std::span<const client::SignedMessage> signed_messages) override {
    std::vector<VerifyRequest::Item> items;
    for (const auto& item : signed_messages) items.push_back({item.message, item.signature});
    SIGMILL_RETURN_IF_ERROR(Run(VerifyRequest{Find(version).second.public_key, items}));
    std::vector<absl::StatusOr<bool>> results(items.size());
    std::ranges::transform(items, results.begin(), &VerifyRequest::Item::valid);
    return results;
  }

  absl::StatusOr<client::VersionedPublicKey> GetPublicKey(uint32_t version) override {
    const auto& [resolved, key] = Find(version);
    return client::VersionedPublicKey{key.public_key, resolved};
  }

  [[nodiscard]] const std::vector<uint32_t>& versions() const override { return versions_; }
  [[nodiscard]] size_t chunk_items() const override {
    return std::clamp<size_t>(engine_->saturating_items() / 2, 1024, 1 << 15);
  }
  [[nodiscard]] std::string where() const override {
    const std::lock_guard lock(mutex_);
    return backends_.empty() ? "here" : "on " + absl::StrJoin(backends_, " and ");
  }

 private:
  [[nodiscard]] const LocalKeys::value_type& Find(uint32_t version) const {
    return version == 0 ? *keys_.rbegin() : *keys_.find(version);
  }

  absl::Status Run(Request request) {
    const Outcome outcome = engine_->Run(std::move(request));
    const std::lock_guard lock(mutex_);
    for (const Outcome::Share& share : outcome.shares) backends_.emplace(share.backend);
    return outcome.status;
  }

  const LocalKeys keys_;
  std::vector<uint32_t> versions_;
  const std::unique_ptr<Engine> engine_;
  mutable std::mutex mutex_;
  std::set<std::string> backends_;
};

class RemoteSigner final : public Signer {
 public:
  RemoteSigner(const std::string& address, std::string key)
      : address_(address), key_(std::move(key)), client_(address) {}

  absl::Status Connect() {
    SIGMILL_ASSIGN_OR_RETURN(versions_, client_.ListVersions(key_));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<client::Signed>> Sign(uint32_t version,
                                                   std::span<const Message> messages,
                                                   bool deterministic) override {
    return client_.Sign({key_, version}, messages, deterministic);
  }
  absl::StatusOr<std::vector<absl::StatusOr<bool>>> Verify(
      uint32_t version, std::span<const client::SignedMessage> items) override {
    return client_.Verify({key_, version}, items);
  }
  absl::StatusOr<client::VersionedPublicKey> GetPublicKey(uint32_t version) override {
    return client_.GetPublicKey({key_, version});
  }

  [[nodiscard]] const std::vector<uint32_t>& versions() const override { return versions_; }
  [[nodiscard]] size_t chunk_items() const override { return 2048; }
  [[nodiscard]] std::string where() const override { return "through " + address_; }

 private:
  const std::string address_;
  const std::string key_;
  client::Client client_;
  std::vector<uint32_t> versions_;
};

absl::StatusOr<std::unique_ptr<Signer>> OpenAnyVersion(const Arguments& arguments) {
  if (!arguments.server.empty()) {
    auto remote = std::make_unique<RemoteSigner>(arguments.server, arguments.key_name);
    SIGMILL_RETURN_IF_ERROR(remote->Connect());
    return remote;
  }
  SIGMILL_ASSIGN_OR_RETURN(LocalKeys keys, LoadKeys(arguments));
  EngineOptions options = arguments.engine;
  options.log = [](Severity severity, const std::string& text) {
    if (severity != Severity::kInfo) Say(text);
  };
  SIGMILL_ASSIGN_OR_RETURN(auto engine, Engine::Start(std::move(options)));
  return std::make_unique<LocalSigner>(std::move(keys), std::move(engine));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Signer>> Signer::Open(const Arguments& arguments) {
  SIGMILL_ASSIGN_OR_RETURN(std::unique_ptr<Signer> signer, OpenAnyVersion(arguments));
  if (arguments.key_version != 0)
    SIGMILL_RETURN_IF_ERROR(signer->CheckVersion(arguments.key_version));
  return signer;
}

absl::Status Signer::CheckVersion(uint32_t version) const {
  if (std::ranges::count(versions(), version) != 0) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat("the key has no version ", version, "; it has ",
                                          absl::StrJoin(versions(), ", ")));
}

}  // namespace sigmill::cli
