#include "keys/public_key.h"

#include <openssl/err.h>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/der.h"
#include "keys/files.h"
#include "keys/pem.h"

namespace sigmill::keys {
namespace {

using Parsed = absl::StatusOr<std::shared_ptr<const PublicKey>>;

absl::Status IsPrivate() {
  return Invalid("it is a private key, where a public one is needed; `key public` prints that");
}

Parsed OfAlgorithm(Algorithm algorithm, Bytes raw) {
  if (raw.size() == PublicKeyBytes(algorithm)) return PublicKey::FromRaw(raw);
  return Invalid(absl::StrCat("its public key has ", raw.size(), " bytes, but those of ",
                              std::string(Name(algorithm)), " have ", PublicKeyBytes(algorithm)));
}

Parsed PublicFromBinary(Bytes bytes) {
  Bytes rest = bytes;
  Bytes info = TakeElement(rest, kSequence).value_or(Bytes());
  if (rest.empty() && TakeElement(info, kInteger)) return IsPrivate();
  const std::optional<Bytes> identifier = TakeElement(info, kSequence);
  const std::optional<Bytes> bits = TakeElement(info, V_ASN1_BIT_STRING);
  if (identifier && bits && info.empty() && rest.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(const Algorithm algorithm, ParseAlgorithmIdentifier(*identifier));
    if (bits->empty() || bits->front() != 0) return Invalid("its public key is not whole bytes");
    return OfAlgorithm(algorithm, bits->subspan(1));
  }
  const auto certificate = DecodeAll<X509, X509_free>(bytes, d2i_X509);
  ERR_clear_error();  // this OpenSSL may be unable to use the key, which is no matter
  if (certificate != nullptr) {
    return PublicFromBinary(EncodeAll(X509_get_X509_PUBKEY(certificate.get()), i2d_X509_PUBKEY));
  }
  if (auto key = PublicKey::FromRaw(bytes)) return key;
  return Invalid("it is not a whole ML-DSA public key or certificate, in PEM, DER, JWK or raw");
}

Parsed PublicFromJwk(std::string_view text) {
  SIGMILL_ASSIGN_OR_RETURN(const JsonObject jwk, JsonObject::Parse(text));
  SIGMILL_ASSIGN_OR_RETURN(const Algorithm algorithm, JwkAlgorithm(jwk));
  SIGMILL_ASSIGN_OR_RETURN(const std::string raw, jwk.Base64Bytes("pub"));
  return OfAlgorithm(algorithm, AsBytes(raw));
}

// The members that the thumbprint covers, in its order, and without the closing brace.
std::string RequiredMembers(const PublicKey& key) {
  return absl::StrCat(R"({"alg":")", std::string(Name(key.algorithm)), R"(","kty":"AKP","pub":")",
                      Base64Url(key.bytes), "\"");
}

}  // namespace

Parsed ParsePublicKey(Bytes encoded) {
  if (const auto json = AsJson(encoded)) return PublicFromJwk(*json);
  SIGMILL_ASSIGN_OR_RETURN(const std::vector<PemBlock> blocks, ParsePem(encoded));
  if (blocks.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(const SecretBytes bytes, WithoutTextEncoding(encoded));
    return PublicFromBinary(bytes);
  }
  for (const auto& [label, contents] : blocks) {
    if (label == "RSA PUBLIC KEY") return Invalid("it is an RSA key, not an ML-DSA key");
    if (!label.ends_with("PUBLIC KEY") && !label.ends_with("CERTIFICATE")) continue;
    return contents ? PublicFromBinary(*contents) : Invalid("its PEM block is not base64");
  }
  if (blocks.back().label.ends_with("PRIVATE KEY")) return IsPrivate();
  return Invalid("it holds a PEM block of type " + Quoted(blocks[0].label) + ", and no public key");
}

Parsed LoadPublicKey(const std::filesystem::path& path) {
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes encoded, ReadSmallFile(path));
  Parsed key = ParsePublicKey(encoded);
  SIGMILL_RETURN_IF_ERROR(At(path.string(), key.status()));
  return key;
}

absl::StatusOr<Algorithm> JwkAlgorithm(const JsonObject& jwk) {
  if (jwk.Find("keys") != nullptr) return Invalid("it is a JWK Set; give one of its keys");
  SIGMILL_ASSIGN_OR_RETURN(const std::string_view type, jwk.Text("kty"));
  if (type != "AKP") return Invalid("it is a JWK of type " + Quoted(type) + ", not an ML-DSA key");
  SIGMILL_ASSIGN_OR_RETURN(const std::string_view name, jwk.Text("alg"));
  if (const std::optional<Algorithm> algorithm = AlgorithmNamed(name)) return *algorithm;
  return Invalid("its algorithm is " + Quoted(name) + ", not ML-DSA");
}

std::string PublicKeyDer(const PublicKey& key) {
  constexpr uint8_t kNoSpareBits[] = {0};
  return std::string(
      AsText(Element(kSequence, {Element(kSequence, {AlgorithmIdentifier(key.algorithm)}),
                                 Element(V_ASN1_BIT_STRING, {kNoSpareBits, key.bytes})})));
}

std::string PublicKeyPem(const PublicKey& key) {
  return std::string(AsText(Pem("PUBLIC KEY", AsBytes(PublicKeyDer(key)))));
}

std::string PublicKeyJwk(const PublicKey& key) {
  return absl::StrCat(RequiredMembers(key), R"(,"kid":")", Thumbprint(key), "\"}");
}

std::string Thumbprint(const PublicKey& key) {
  return Base64Url(Sha256(AsBytes(RequiredMembers(key) + "}")));
}

}  // namespace sigmill::keys
