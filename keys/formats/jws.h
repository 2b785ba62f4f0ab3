// JSON Web Signatures in compact form (RFC 7515). ML-DSA signs them pure, with an empty context.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "mldsa/key.h"

namespace sigmill::keys {

// The encoded header with its dot: `alg`, the key's thumbprint as `kid`, and `typ` unless empty.
std::string JwsHeader(const PublicKey& key, const std::string& type = "");

// What is signed. The token is this, a dot, and the signature in base64url.
std::string JwsSigningInput(const std::string& header, Bytes payload);
std::string JwsToken(const std::string& signing_input, Bytes signature);

struct Jws {
  std::string signing_input;
  std::string payload;
  std::string signature;
  std::string kid;           // empty if there is none
  std::string payload_type;  // of a DSSE envelope, which has the same parts
};

// It checks the form, and that `alg` is the parameter set that has signatures of this size. So a
// token that verifies under a key also names that key's algorithm. It may have white space around
// it, and "Bearer " before it.
absl::StatusOr<Jws> ParseJws(std::string_view token);

}  // namespace sigmill::keys
