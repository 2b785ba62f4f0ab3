// Every rule of access: who a caller is, and what they may do with which key.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/key_name.h"
#include "host/request.h"
#include "server/core/state.h"

namespace sigmill::server {

// What a door knows of a call.
struct Origin {
  std::string peer;
  absl::StatusOr<std::optional<Sha256Digest>> token = std::nullopt;  // its hash
  std::string certificates = {};                                     // the client's chain, in PEM
  Clock::time_point deadline = Clock::time_point::max();
  bool merged = false;                        // the client has made this batch of single calls
  std::optional<Proof> proof = std::nullopt;  // in place of a token
  bool own_user = false;  // the peer is the server's user or root; known only if there is no caller
};

// The hash of the token in an authorization header, given how many of those there are.
absl::StatusOr<std::optional<Sha256Digest>> BearerToken(std::string_view header, size_t headers);

using KeyVersions = std::vector<const keys::KeyVersion*>;

// The right to sign with one version of a key. Each item must still pass Allow.
struct SigningGrant {
  [[nodiscard]] absl::Status Allow(const Message& message) const;

  const Caller* caller;
  const keys::KeyVersion* key;
  const KeyRules* rules;
  bool messages;  // whether the caller may sign those
  bool mu;
  bool short_prehash;
};

// One caller's rights under one state. What it returns lives as long as it does. A permission is
// checked before its key is looked up, so a refusal tells nothing of the key.
class Access {
 public:
  // A token decides if there is one, so that a proxy with a certificate can pass on its clients'.
  static absl::StatusOr<Access> Of(const Origin& origin, std::shared_ptr<const State> state);

  [[nodiscard]] const Caller& caller() const { return *caller_; }
  [[nodiscard]] const Credential& credential() const { return *credential_; }
  [[nodiscard]] const State& state() const { return *state_; }

  [[nodiscard]] absl::StatusOr<SigningGrant> ToSign(const KeyName& key, bool deterministic) const;

  // `sign` allows it too. Each item must still pass the rules' AllowJwt.
  [[nodiscard]] absl::StatusOr<SigningGrant> ToSignJwt(const KeyName& key) const;

  // Whether the caller may issue tokens with the key, but could not frame and sign one itself.
  [[nodiscard]] bool MustSendClaims(const std::string& key) const;

  // Whether the caller may sign messages with the key, but could not compute and sign their mu.
  [[nodiscard]] bool MustSendWholeMessages(const std::string& key) const;

  // For kVerify and kPublicKey.
  [[nodiscard]] absl::StatusOr<const keys::KeyVersion*> ToUse(Permission permission,
                                                              const KeyName& key) const;

  // The version that is named, or else each that verifies: the current one, and then the newest.
  [[nodiscard]] absl::StatusOr<KeyVersions> ToVerify(const KeyName& key) const;
  [[nodiscard]] absl::Status ToVerifyUnderOwnKey() const;

  // For kPublicKey, to read all versions that are not disabled, and for kManage, to read.
  [[nodiscard]] absl::StatusOr<const keys::Key*> ToUseWhole(Permission permission,
                                                            const std::string& key) const;
  [[nodiscard]] absl::Status ToChange(const std::string& key) const;

  // Any permission on a key shows its versions and their states.
  [[nodiscard]] absl::StatusOr<const keys::Key*> ToDescribe(const std::string& key) const;

 private:
  Access(std::shared_ptr<const State> state, const Caller* caller, const Credential* credential)
      : state_(std::move(state)), caller_(caller), credential_(credential) {}

  [[nodiscard]] absl::Status Check(Permission permission, const std::string& key) const;
  [[nodiscard]] absl::StatusOr<SigningGrant> Grant(const KeyName& key, bool deterministic) const;
  [[nodiscard]] bool Seals(const keys::KeyVersion& version) const;

  std::shared_ptr<const State> state_;
  const Caller* caller_;
  const Credential* credential_;
};

}  // namespace sigmill::server
