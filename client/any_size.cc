#include "client/any_size.h"

#include <algorithm>
#include <map>

#include "base/status.h"

namespace sigmill::client {
namespace {

absl::Status AsLarge(const absl::Status& status) {
  return At("it is over 1 MiB, so it goes as mu", status);
}

// Asks the signer once for each version.
class Reducer {
 public:
  Reducer(Signer& signer, const std::string& key) : signer_(signer), key_(key) {}

  absl::Status Reduce(Document& document, std::span<const uint32_t> versions) {
    if (!document.large()) return absl::OkStatus();
    std::vector<VersionedPublicKey> keys;
    for (const uint32_t version : versions) {
      if (!known_.contains(version)) known_[version] = signer_.GetPublicKey({key_, version});
      const absl::StatusOr<VersionedPublicKey>& key = known_[version];
      if (absl::IsPermissionDenied(key.status())) {
        document.Fail(AsLarge(key.status()));
        return absl::OkStatus();
      }
      SIGMILL_RETURN_IF_ERROR(key.status());
      keys.push_back(*key);
    }
    document.Reduce(keys);
    return absl::OkStatus();
  }

  // The version that `version` has turned out to be, if it was asked for.
  [[nodiscard]] uint32_t Resolved(uint32_t version) const {
    const auto known = known_.find(version);
    return known != known_.end() && known->second.ok() ? known->second->version : version;
  }

 private:
  Signer& signer_;
  const std::string& key_;
  std::map<uint32_t, absl::StatusOr<VersionedPublicKey>> known_;
};

absl::StatusOr<bool> GoWhole(Signer& signer, const KeyName& key, std::span<Document> documents) {
  if (std::ranges::none_of(documents, &Document::large)) return false;
  SIGMILL_ASSIGN_OR_RETURN(const KeyVersions listed, signer.ListVersions(key, Use::kSign));
  return listed.needs_sign_large;
}

}  // namespace

absl::StatusOr<KeyName> ReduceLarge(Signer& signer, const KeyName& key,
                                    std::span<Document> documents) {
  Reducer reducer(signer, key.name);
  for (Document& document : documents) {
    SIGMILL_RETURN_IF_ERROR(reducer.Reduce(document, {&key.version, 1}));
  }
  return KeyName{key.name, reducer.Resolved(key.version)};
}

absl::StatusOr<std::vector<Signed>> SignAnySize(Signer& signer, const KeyName& key,
                                                std::span<Document> documents, bool deterministic) {
  SIGMILL_ASSIGN_OR_RETURN(const bool whole, GoWhole(signer, key, documents));
  SIGMILL_ASSIGN_OR_RETURN(const KeyName tied, whole ? key : ReduceLarge(signer, key, documents));
  std::vector<Signed> results(documents.size());
  std::vector<size_t> sent;
  std::vector<Message> messages;
  messages.reserve(documents.size());
  for (size_t i = 0; i < documents.size(); ++i) {
    if (whole && documents[i].large()) {
      SIGMILL_ASSIGN_OR_RETURN(results[i], signer.SignLarge(key, documents[i], deterministic));
    } else if (const auto message = documents[i].For(tied.version); message.ok()) {
      sent.push_back(i);
      messages.push_back(*message);
    } else {
      results[i] = {message.status()};
    }
  }
  SIGMILL_ASSIGN_OR_RETURN(std::vector<Signed> answers, signer.Sign(tied, messages, deterministic));
  for (size_t n = 0; n < sent.size(); ++n) {
    auto& [signature, version] = results[sent[n]] = std::move(answers[n]);
    if (!signature.ok() && documents[sent[n]].large()) signature = AsLarge(signature.status());
  }
  return results;
}

absl::StatusOr<std::vector<Verified>> VerifyAnySize(Signer& signer, const std::string& key,
                                                    std::span<const SignedDocument> claims) {
  Reducer reducer(signer, key);
  std::map<uint32_t, std::vector<size_t>, std::greater<>> by_version;  // the newest is most likely
  for (size_t i = 0; i < claims.size(); ++i) {
    // Each version has a mu of its own, so what can be read only once is hashed for all of them.
    if (!claims[i].document->rereadable()) {
      SIGMILL_RETURN_IF_ERROR(reducer.Reduce(*claims[i].document, claims[i].versions));
    }
    for (const uint32_t version : claims[i].versions) by_version[version].push_back(i);
  }

  std::vector<Verified> results(claims.size());
  for (const auto& [named, candidates] : by_version) {
    std::vector<size_t> sent;
    std::vector<SignedMessage> items;
    for (const size_t i : candidates) {
      if (results[i].verdict != Verdict(false)) continue;
      SIGMILL_RETURN_IF_ERROR(reducer.Reduce(*claims[i].document, {&named, 1}));
      if (const auto message = claims[i].document->For(reducer.Resolved(named)); message.ok()) {
        sent.push_back(i);
        items.push_back({*message, claims[i].signature});
      } else {
        results[i] = {message.status()};
      }
    }
    const uint32_t version = reducer.Resolved(named);
    SIGMILL_ASSIGN_OR_RETURN(const auto answers, signer.Verify({key, version}, items));
    for (size_t n = 0; n < sent.size(); ++n) results[sent[n]] = {answers[n], version};
  }
  return results;
}

}  // namespace sigmill::client
