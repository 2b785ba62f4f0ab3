// Writes public keys in the formats of RFC 9881, and as JSON Web Keys.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "keys/formats/key_parts.h"

namespace sigmill::keys {

using PublicKeys = std::vector<std::shared_ptr<const PublicKey>>;

std::string PublicKeyPem(const PublicKey& key);
std::string PublicKeyJwk(const PublicKey& key);
std::string JwkSet(const PublicKeys& keys);

// RFC 7638's, with SHA-256. It is the key's `kid`.
std::string Thumbprint(const PublicKey& key);

}  // namespace sigmill::keys
