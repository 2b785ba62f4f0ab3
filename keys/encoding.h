// ML-DSA keys in the formats of RFC 9881, and as JSON Web Keys.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "mldsa/key.h"

namespace sigmill::keys {

// A new key from the system's random numbers.
absl::StatusOr<std::shared_ptr<const KeyPair>> Generate(Algorithm algorithm);

// PKCS#8 in PEM or DER, holding the seed, the expanded key or both. Its parts must agree.
absl::StatusOr<std::shared_ptr<const KeyPair>> ParsePrivateKey(Bytes encoded);

// SubjectPublicKeyInfo in PEM or DER, or the raw key.
absl::StatusOr<std::shared_ptr<const PublicKey>> ParsePublicKey(Bytes encoded);

// The same from a file, whose name the errors carry.
absl::StatusOr<std::shared_ptr<const KeyPair>> LoadPrivateKey(const std::filesystem::path& path);
absl::StatusOr<std::shared_ptr<const PublicKey>> LoadPublicKey(const std::filesystem::path& path);

// PKCS#8 in the seed form, or in the expanded form if the key has no seed.
SecretBytes PrivateKeyPem(const KeyPair& pair);

std::string PublicKeyDer(const PublicKey& key);
std::string PublicKeyPem(const PublicKey& key);
std::string PublicKeyJwk(const PublicKey& key);  // its kid is the RFC 7638 thumbprint

}  // namespace sigmill::keys
