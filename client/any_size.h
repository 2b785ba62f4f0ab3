// Signing and verifying documents, on any signer. A large one goes as mu where that is allowed,
// and otherwise as a whole. To verify one needs the permission to read the public key.
#pragma once

#include <span>
#include <vector>

#include "client/document.h"

namespace sigmill::client {

// Hashes the large ones. That ties them to one version, which the result then names.
absl::StatusOr<KeyName> ReduceLarge(Signer& signer, const KeyName& key,
                                    std::span<Document> documents);

absl::StatusOr<std::vector<Signed>> SignAnySize(Signer& signer, const KeyName& key,
                                                std::span<Document> documents, bool deterministic);

struct SignedDocument {
  Document* document;
  Bytes signature;
  std::vector<uint32_t> versions;  // it is valid if it is under any of these
};

struct Verified {
  Verdict verdict = false;
  uint32_t version = 0;  // under which it is valid
};

absl::StatusOr<std::vector<Verified>> VerifyAnySize(Signer& signer, const std::string& key,
                                                    std::span<const SignedDocument> claims);

}  // namespace sigmill::client
