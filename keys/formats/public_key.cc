#include "keys/formats/public_key.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/openssl.h"
#include "base/text.h"
#include "keys/formats/pem.h"

namespace sigmill::keys {
namespace {

// The members that the thumbprint covers, in its order, and without the closing brace.
std::string RequiredMembers(const PublicKey& key) {
  return absl::StrCat(R"({"alg":")", std::string(Name(key.algorithm)), R"(","kty":"AKP","pub":")",
                      Base64Url(key.bytes), "\"");
}

}  // namespace

std::string PublicKeyPem(const PublicKey& key) {
  return std::string(AsText(Pem("PUBLIC KEY", AsBytes(PublicKeyDer(key)))));
}

std::string PublicKeyJwk(const PublicKey& key) {
  return absl::StrCat(RequiredMembers(key), R"(,"kid":")", Thumbprint(key), "\"}");
}

std::string JwkSet(const PublicKeys& keys) {
  const auto add = [](std::string* out, const auto& key) { *out += PublicKeyJwk(*key); };
  return absl::StrCat(R"({"keys":[)", absl::StrJoin(keys, ",", add), "]}");
}

std::string Thumbprint(const PublicKey& key) {
  return Base64Url(Sha256(AsBytes(RequiredMembers(key) + "}")));
}

}  // namespace sigmill::keys
