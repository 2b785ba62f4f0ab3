// Who the callers are, what each may do, and the rules of each key.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/openssl.h"
#include "mldsa/message.h"
#include "mldsa/secret.h"

namespace sigmill::server {

enum class Permission : uint8_t { kSign, kSignMu, kVerify, kPublicKey, kManage, kSignJwt };

// As the configuration spells them, in the same order.
inline constexpr std::array kPermissionNames = {"sign",       "sign_mu", "verify",
                                                "public_key", "manage",  "sign_jwt"};

struct Quota {
  int64_t per_second;
  int64_t burst;
};

// Whether a key's name fits a permission's pattern, which is a name or PREFIX*.
bool Fits(std::string_view pattern, std::string_view key);

struct Caller {
  // An empty key stands for a public key that the caller brings, which only "*" covers.
  [[nodiscard]] bool May(Permission permission, std::string_view key) const;
  [[nodiscard]] bool MayUse(std::string_view key) const;  // in any way
  [[nodiscard]] absl::Status Denial(Permission permission, std::string_view key) const;

  std::string name;  // empty for the anonymous caller
  std::array<std::vector<std::string>, kPermissionNames.size()> grants;  // patterns
  std::optional<Quota> quota;
};

struct KeyRules {
  [[nodiscard]] absl::Status Allow(const Message& message) const;
  [[nodiscard]] absl::Status AllowJwt(std::string_view claims, absl::Time now) const;
  [[nodiscard]] bool pins_claims() const { return jwt_issuer || jwt_lifetime; }

  std::optional<std::string> context;
  std::optional<Message::Kind> mode;
  std::optional<std::string> jwt_issuer = {};
  std::optional<absl::Duration> jwt_lifetime = {};
  bool deterministic = true;
  bool short_prehash = false;
  bool jwks = false;
  bool external_mu = false;  // for the KMS API, where a key takes data or mu, never both
  bool planned = false;      // the key is yet to come, so its absence is no slip
};

// One way to be taken for a caller.
struct Credential {
  std::string caller;
  absl::Time expires = absl::InfiniteFuture();
  std::string label = {};  // for the audit log
};

// A refusal that says, inside the server, whose credential it was.
absl::Status Expired(const Credential& credential, const std::string& kind);
std::string OwnerOfExpired(const absl::Status& refusal);  // or empty

// That a request was made by someone who has an access key's secret.
struct Proof {
  std::string access_key;
  std::function<absl::Status(Bytes secret)> check;
};

struct Policy {
  struct AccessKey {
    Credential credential;
    std::string secret_file;
    absl::StatusOr<SecretBytes> secret = absl::UnknownError("it has not been read");
  };

  // The anonymous caller, who may do everything.
  static const Caller& Anyone();

  using Found = absl::StatusOr<const Credential*>;
  using Tokens = std::map<Sha256Digest, Credential>;
  static Found FindToken(const Tokens& among, const Sha256Digest& hash, absl::Time now);
  [[nodiscard]] Found ByProof(const Proof& proof, absl::Time now) const;
  [[nodiscard]] Found ByCertificate(std::span<const std::string> names) const;
  [[nodiscard]] std::vector<const Credential*> credentials() const;
  [[nodiscard]] const KeyRules& RulesOf(const std::string& key) const;

  bool open = true;  // there is no caller, so whoever is admitted is Anyone()
  std::map<std::string, Caller> callers;
  Tokens tokens;
  std::map<std::string, AccessKey> access_keys;
  std::map<std::string, Credential> certificates;  // by URI or DNS name
  std::map<std::string, KeyRules> rules;
  std::optional<Tokens> monitors;  // without them, the monitoring port is open to all
};

}  // namespace sigmill::server
