// Signs and verifies in this process, with the engine that a server has.
#pragma once

#include <mutex>
#include <set>

#include "client/signer.h"
#include "host/engine.h"
#include "keys/directory/directory.h"
#include "keys/formats/public_key.h"

namespace sigmill::client {

class LocalSigner final : public Signer {
 public:
  // An engine that sheds nothing, since a signer waits for each batch that it submits. It starts on
  // the CPU, and takes a GPU only for work that pays for it.
  static absl::StatusOr<std::shared_ptr<Engine>> StartEngine(EngineOptions options);

  LocalSigner(std::shared_ptr<Engine> engine, keys::KeyDirectory directory)
      : engine_(std::move(engine)), directory_(std::move(directory)) {}

  // These keys answer to any name, and their versions count from 0.
  LocalSigner(std::shared_ptr<Engine> engine, const std::shared_ptr<const KeyPair>& pair)
      : engine_(std::move(engine)), nameless_{Key::Of(pair, 0)} {}
  LocalSigner(std::shared_ptr<Engine> engine, const keys::PublicKeys& keys);

  void AllowShortPreHashes() { short_prehash_ = true; }
  [[nodiscard]] const keys::KeyDirectory& directory() const { return directory_; }

  absl::StatusOr<std::vector<Signed>> Sign(const KeyName& key, std::span<const Message> messages,
                                           bool deterministic) override;
  absl::StatusOr<std::vector<Verdict>> Verify(const KeyName& key,
                                              std::span<const SignedMessage> items) override;
  absl::StatusOr<VersionedPublicKey> GetPublicKey(const KeyName& key) override;
  absl::StatusOr<Signed> SignLarge(const KeyName& key, Document& document,
                                   bool deterministic) override;
  absl::StatusOr<std::map<std::string, KeyVersions>> ListKeys() override;
  absl::StatusOr<KeyVersions> ListVersions(const KeyName& key, Use use) override;

  [[nodiscard]] size_t chunk_items() const override;
  [[nodiscard]] std::string where() const override;

 private:
  struct Key {
    static Key Of(const std::shared_ptr<const KeyPair>& pair, uint32_t version) {
      return {{pair, &pair->public_key}, pair, version};
    }

    std::shared_ptr<const PublicKey> public_key;
    std::shared_ptr<const KeyPair> pair;  // null if only the public key is here
    uint32_t version;
  };

  [[nodiscard]] absl::StatusOr<Key> Find(const KeyName& key, keys::Use use) const;
  absl::StatusOr<SignatureBuffer> Run(Request request);

  const std::shared_ptr<Engine> engine_;
  const keys::KeyDirectory directory_ = {};
  std::vector<Key> nameless_;
  bool short_prehash_ = false;
  mutable std::mutex mutex_;
  std::set<std::string> backends_;  // that have done work
};

}  // namespace sigmill::client
