#include "cli/signer.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "cli/credentials.h"
#include "cli/log.h"
#include "host/batches.h"
#include "keys/directory.h"
#include "keys/public_key.h"

namespace sigmill::cli {
namespace {

class LocalSigner final : public Signer {
 public:
  absl::Status Open(const Arguments& arguments) {
    SIGMILL_RETURN_IF_ERROR(Load(arguments));
    EngineOptions options = arguments.config.engine;
    options.queue = kUnboundedQueue;
    SIGMILL_ASSIGN_OR_RETURN(engine_, StartEngine(std::move(options)));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<client::Signed>> Sign(uint32_t version,
                                                   std::span<const Message> messages,
                                                   bool deterministic) override {
    SIGMILL_ASSIGN_OR_RETURN(const Key key, Find(version, keys::Use::kSign));
    if (!messages.empty()) SIGMILL_RETURN_IF_ERROR(CheckHash(messages[0], key));
    std::vector<std::string> signatures;
    SIGMILL_RETURN_IF_ERROR(Note(SignAll(*engine_, key.pair, messages, deterministic, signatures)));
    std::vector<client::Signed> results;
    for (std::string& signature : signatures) {
      results.push_back({std::move(signature), key.version});
    }
    return results;
  }

  absl::StatusOr<std::vector<absl::StatusOr<bool>>> Verify(
      uint32_t version, std::span<const client::SignedMessage> signed_messages) override {
    SIGMILL_ASSIGN_OR_RETURN(const Key key, Find(version, keys::Use::kVerify));
    std::vector<VerifyRequest::Item> items;
    for (const auto& item : signed_messages) items.push_back({item.message, item.signature});
    SIGMILL_RETURN_IF_ERROR(Note(engine_->Run(VerifyRequest{key.public_key, items})));
    std::vector<absl::StatusOr<bool>> results;
    for (const VerifyRequest::Item& item : items) {
      const absl::Status strong = CheckHash(item.message, key);
      results.push_back(strong.ok() ? absl::StatusOr<bool>(item.valid) : strong);
    }
    return results;
  }

  absl::StatusOr<client::VersionedPublicKey> GetPublicKey(uint32_t version) override {
    SIGMILL_ASSIGN_OR_RETURN(const Key key, Find(version, keys::Use::kVerify));
    return client::VersionedPublicKey{key.public_key, key.version};
  }

  [[nodiscard]] const client::KeyVersions& versions() const override { return versions_; }
  [[nodiscard]] size_t chunk_items() const override {
    return std::clamp<size_t>(engine_->saturating_items() / 2, 1024, 1 << 15);
  }
  [[nodiscard]] std::string where() const override {
    const std::lock_guard lock(mutex_);
    return backends_.empty() ? "here" : "on " + absl::StrJoin(backends_, " and ");
  }

 private:
  struct Key {
    std::shared_ptr<const PublicKey> public_key;
    std::shared_ptr<const KeyPair> pair;  // null with --public-key
    uint32_t version;
  };

  static Key FromPair(const std::shared_ptr<const KeyPair>& pair, uint32_t version) {
    return {{pair, &pair->public_key}, pair, version};
  }

  // One run has one hash.
  static absl::Status CheckHash(const Message& message, const Key& key) {
    const auto fault = message.hash != nullptr
                           ? PreHashFault(*message.hash, key.public_key->algorithm)
                           : std::nullopt;
    return fault ? absl::InvalidArgumentError(*fault) : absl::OkStatus();
  }

  absl::Status Load(const Arguments& arguments) {
    versions_.enabled = {0};
    if (!arguments.public_key_file.empty()) {
      SIGMILL_ASSIGN_OR_RETURN(auto key, keys::LoadPublicKey(arguments.public_key_file));
      from_file_ = {key, nullptr, 0};
      return absl::OkStatus();
    }
    SIGMILL_ASSIGN_OR_RETURN(const auto passphrase,
                             keys::ReadPassphrase(arguments.config.passphrase_file));
    if (!arguments.key_file.empty()) {
      SIGMILL_ASSIGN_OR_RETURN(
          auto key, keys::LoadPrivateKey(arguments.key_file, {passphrase, arguments.algorithm}));
      from_file_ = FromPair(key.pair, 0);
      return absl::OkStatus();
    }
    if (arguments.config.keys.empty()) {
      return absl::InvalidArgumentError("--key needs --keys DIR or --server ADDRESS");
    }
    name_ = arguments.key_name;
    SIGMILL_ASSIGN_OR_RETURN(directory_,
                             keys::KeyDirectory::Load(arguments.config.keys, {passphrase, name_}));
    SIGMILL_RETURN_IF_ERROR(At(arguments.config.keys, directory_.Find(name_).status()));
    versions_.enabled.clear();
    for (const auto& [number, version] : directory_.keys().at(name_).versions) {
      if (!version.disabled) versions_.enabled.push_back(number);
    }
    const absl::StatusOr<Key> current = Find(0, keys::Use::kVerify);
    if (current.ok()) versions_.current = current->version;
    return versions_.enabled.empty() ? current.status() : absl::OkStatus();
  }

  [[nodiscard]] absl::StatusOr<Key> Find(uint32_t version, keys::Use use) const {
    if (from_file_) return *from_file_;
    SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* key, directory_.Find(name_, version, use));
    return FromPair(key->pair, key->version);
  }

  absl::Status Note(const Outcome& outcome) {
    const std::lock_guard lock(mutex_);
    for (const Outcome::Share& share : outcome.shares) backends_.emplace(share.backend);
    return outcome.status;
  }

  std::optional<Key> from_file_;
  keys::KeyDirectory directory_;
  std::string name_;
  client::KeyVersions versions_;
  std::unique_ptr<Engine> engine_;
  mutable std::mutex mutex_;
  std::set<std::string> backends_;
};

class RemoteSigner final : public Signer {
 public:
  absl::Status Open(const Arguments& arguments) {
    address_ = arguments.server.address;
    key_ = arguments.key_name;
    SIGMILL_ASSIGN_OR_RETURN(client::Options options, ServerOptions(arguments));
    SIGMILL_ASSIGN_OR_RETURN(client_, client::Client::Create(std::move(options)));
    SIGMILL_ASSIGN_OR_RETURN(versions_, client_->ListVersions(key_));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<client::Signed>> Sign(uint32_t version,
                                                   std::span<const Message> messages,
                                                   bool deterministic) override {
    return client_->Sign({key_, version}, messages, deterministic);
  }
  absl::StatusOr<std::vector<absl::StatusOr<bool>>> Verify(
      uint32_t version, std::span<const client::SignedMessage> items) override {
    return client_->Verify({key_, version}, items);
  }
  absl::StatusOr<client::VersionedPublicKey> GetPublicKey(uint32_t version) override {
    return client_->GetPublicKey({key_, version});
  }

  [[nodiscard]] const client::KeyVersions& versions() const override { return versions_; }
  [[nodiscard]] size_t chunk_items() const override { return 2048; }
  [[nodiscard]] std::string where() const override { return "through " + address_; }

 private:
  std::string address_;
  std::string key_;
  std::unique_ptr<client::Client> client_;
  client::KeyVersions versions_;
};

template <class Kind>
absl::StatusOr<std::unique_ptr<Signer>> OpenAs(const Arguments& arguments) {
  auto signer = std::make_unique<Kind>();
  SIGMILL_RETURN_IF_ERROR(signer->Open(arguments));
  if (arguments.key_version != 0) {
    SIGMILL_RETURN_IF_ERROR(signer->CheckVersion(arguments.key_version));
  }
  return signer;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Signer>> Signer::Open(const Arguments& arguments) {
  return arguments.server.address.empty() ? OpenAs<LocalSigner>(arguments)
                                          : OpenAs<RemoteSigner>(arguments);
}

absl::Status Signer::CheckVersion(uint32_t version) const {
  if (std::ranges::count(versions().enabled, version) != 0) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat("the key has no version ", version,
                                          ", or it is disabled; the enabled ones are ",
                                          absl::StrJoin(versions().enabled, ", ")));
}

absl::StatusOr<std::unique_ptr<Engine>> StartEngine(EngineOptions options) {
  options.log = [](Severity severity, const std::string& text) {
    if (severity != Severity::kInfo) Say(text);
  };
  return Engine::Start(std::move(options));
}

}  // namespace sigmill::cli
