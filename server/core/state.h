// What access is decided by. A reload publishes a new state, and never changes an old one.
#pragma once

#include <memory>
#include <utility>

#include "base/sharded.h"
#include "base/shared_bytes.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/directory/directory.h"
#include "server/core/rules/authorities.h"
#include "server/core/rules/policy.h"
#include "server/core/rules/stray_rules.h"

namespace sigmill::server {

// The published keys. Staged versions are among them, so that verifiers have them before they sign.
struct Jwks {
  static Jwks Of(const Policy& policy, const keys::KeyDirectory& keys) {
    keys::PublicKeys published;
    for (const auto& [name, key] : keys.keys()) {
      if (policy.RulesOf(name).jwks)
        std::ranges::copy(key.public_keys(), std::back_inserter(published));
    }
    const SharedBytes text(keys::JwkSet(published) + "\n");
    return {text, '"' + Base64Url(Sha256(AsBytes(text.view()))) + '"'};
  }

  SharedBytes text;
  std::string etag;
};

struct State {
  [[nodiscard]] absl::StatusOr<keys::KeyVersion> SealingKey() const {
    const auto found = keys->Find(sealing_key, 0, keys::Use::kSign);
    if (!found.ok()) return At("audit.key", found.status());
    return **found;
  }

  [[nodiscard]] bool admits_by_user() const { return policy->open && !any_user; }

  std::shared_ptr<const Policy> policy;
  std::shared_ptr<const keys::KeyDirectory> keys;
  std::shared_ptr<const Authorities> authorities = nullptr;  // if clients may bring certificates
  bool short_prehash = false;                                // for every key
  std::string sealing_key = {};  // the audit log's, which no caller may sign with or change
  bool any_user = false;         // is admitted while there is no caller
  StrayRules stray_rules = {};
  Jwks jwks = {};
};

// The latest of something that one thread replaces while others read it.
template <class T>
class Latest {
 public:
  [[nodiscard]] std::shared_ptr<const T> get() const {
    return values_.WithOwn([](const auto& value) { return value; });
  }

  // Each shard counts its own references, or else all cores would write to one count.
  void Publish(T next) {
    using Pointer = std::shared_ptr<const T>;
    const Pointer shared = std::make_shared<const T>(std::move(next));
    Pointer old;  // it is destroyed outside the locks
    values_.WithEach([&](Pointer& value) {
      old = std::exchange(value, Pointer(std::make_shared<Pointer>(shared), shared.get()));
    });
  }

 private:
  mutable Sharded<std::shared_ptr<const T>> values_;
};

}  // namespace sigmill::server
