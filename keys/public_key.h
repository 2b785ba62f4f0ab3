// Public keys in the formats of RFC 9881, and as JSON Web Keys.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/json.h"
#include "mldsa/key.h"

namespace sigmill::keys {

// SubjectPublicKeyInfo or an X.509 certificate in PEM or DER, a JWK, or the raw key. Of a chain,
// the first certificate counts; no certificate is validated.
absl::StatusOr<std::shared_ptr<const PublicKey>> ParsePublicKey(Bytes encoded);

// The same from a file, whose name the errors carry.
absl::StatusOr<std::shared_ptr<const PublicKey>> LoadPublicKey(const std::filesystem::path& path);

// The parameter set of a JWK, public or private.
absl::StatusOr<Algorithm> JwkAlgorithm(const JsonObject& jwk);

std::string PublicKeyDer(const PublicKey& key);
std::string PublicKeyPem(const PublicKey& key);
std::string PublicKeyJwk(const PublicKey& key);

// RFC 7638's, with SHA-256. It is the key's `kid`.
std::string Thumbprint(const PublicKey& key);

}  // namespace sigmill::keys
