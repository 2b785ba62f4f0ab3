// Reads public keys, in all the forms that docs/keys.md lists.
#pragma once

#include "absl/status/statusor.h"
#include "base/json.h"
#include "keys/formats/public_key.h"

namespace sigmill::keys {

// Each ML-DSA key that it holds, of which there is at least one. A certificate that has issued
// another one here does not count: an authority vouches for a signer, but is not that signer. No
// certificate is validated.
absl::StatusOr<PublicKeys> ParsePublicKeys(Bytes encoded);

// The same from files, whose names the errors carry. No key comes twice.
absl::StatusOr<PublicKeys> LoadPublicKeys(const std::vector<std::string>& files);

// The parameter set of a JWK, public or private.
absl::StatusOr<Algorithm> JwkAlgorithm(const JsonObject& jwk);

}  // namespace sigmill::keys
