#include "keys/formats/public_key_forms.h"

#include <openssl/err.h>
#include <openssl/pkcs7.h>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/files.h"
#include "keys/formats/certificates.h"
#include "keys/formats/der.h"
#include "keys/formats/pem.h"

namespace sigmill::keys {
namespace {

using Parsed = absl::StatusOr<std::shared_ptr<const PublicKey>>;

constexpr size_t kMaxBundleBytes = size_t{1} << 20;

absl::Status IsPrivate() {
  return Invalid("it is a private key, where a public one is needed; `key public` prints that");
}

Parsed OfAlgorithm(Algorithm algorithm, Bytes raw) {
  if (raw.size() == PublicKeyBytes(algorithm)) return PublicKey::FromRaw(raw);
  return Invalid(absl::StrCat("its public key has ", raw.size(), " bytes, but those of ",
                              std::string(Name(algorithm)), " have ", PublicKeyBytes(algorithm)));
}

// SubjectPublicKeyInfo, or the raw key.
Parsed FromBareKey(Bytes bytes) {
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
  if (auto key = PublicKey::FromRaw(bytes)) return key;
  SIGMILL_RETURN_IF_ERROR(CheckNotWide(bytes));
  return Invalid("it is not a whole ML-DSA public key or certificate, in PEM, DER, JWK or raw");
}

Parsed FromKeyInfo(const X509_PUBKEY* info) {
  return FromBareKey(EncodeAll(info, i2d_X509_PUBKEY));
}

Parsed FromPublicJwk(const JsonObject& jwk) {
  SIGMILL_ASSIGN_OR_RETURN(const Algorithm algorithm, JwkAlgorithm(jwk));
  SIGMILL_ASSIGN_OR_RETURN(const std::string raw, jwk.Base64Bytes("pub"));
  return OfAlgorithm(algorithm, AsBytes(raw));
}

// What one file holds.
class Bundle {
 public:
  void AddJson(std::string_view text) {
    const auto top = JsonObject::Parse(text, {.items = text.size(), .members = 64});
    const JsonObject::Value* const set = top.ok() ? top->Find("keys") : nullptr;
    if (set == nullptr) return found_.push_back(top.ok() ? FromPublicJwk(*top) : top.status());
    if (!set->strings.empty()) found_.emplace_back(Invalid("its list of keys is damaged"));
    for (const JsonObject& jwk : set->items) found_.push_back(FromPublicJwk(jwk));
  }

  void AddPem(const PemBlock& block) {
    const auto is = [&](const char* kind) { return block.label.find(kind) != std::string::npos; };
    if (is("RSA PUBLIC KEY")) {
      found_.emplace_back(OtherAlgorithm("it is an RSA key, not an ML-DSA key"));
    } else if (is("PUBLIC KEY") || is("CERTIFICATE") || is("PKCS7") || is("CMS")) {
      block.contents ? AddBinary(*block.contents)
                     : found_.push_back(Invalid("its PEM block is not base64"));
    } else {
      nothing_ = is("PRIVATE KEY") ? IsPrivate()
                                   : Invalid("it holds a PEM block of type " + Quoted(block.label) +
                                             ", and no public key");
    }
  }

  void AddBinary(Bytes der) {
    if (auto certificate = DecodeAll<X509, X509_free>(der, d2i_X509_AUX)) {
      sk_X509_push(certificates_.get(), certificate.release());
    } else if (const auto request = DecodeAll<X509_REQ, X509_REQ_free>(der, d2i_X509_REQ)) {
      found_.push_back(FromKeyInfo(X509_REQ_get_X509_PUBKEY(request.get())));
    } else if (const auto bag = DecodeAll<PKCS7, PKCS7_free>(der, d2i_PKCS7)) {
      if (!PKCS7_type_is_signed(bag.get()) || bag->d.sign == nullptr) return;
      X509_add_certs(certificates_.get(), bag->d.sign->cert, X509_ADD_FLAG_UP_REF);
    } else if (IsPkcs12(der)) {
      nothing_ = Invalid(
          "it is PKCS#12; `openssl pkcs12 -in FILE -nokeys -out certificates.pem` takes out its "
          "certificates");
    } else {
      found_.push_back(FromBareKey(der));
    }
  }

  // Keys of other algorithms are passed over, but a damaged one is an error.
  absl::StatusOr<PublicKeys> Finish() {
    for (int i = 0; i < sk_X509_num(certificates_.get()); ++i) {
      const X509* const certificate = sk_X509_value(certificates_.get(), i);
      if (!IsIssuer(certificate)) found_.push_back(FromKeyInfo(X509_get_X509_PUBKEY(certificate)));
    }
    ERR_clear_error();  // this OpenSSL may be unable to use the keys, which is no matter
    PublicKeys keys;
    for (const Parsed& key : found_) {
      if (!key.ok() && !absl::IsUnimplemented(key.status())) return key.status();
      key.ok() ? keys.push_back(*key) : void(nothing_ = key.status());
    }
    if (keys.empty()) return nothing_;
    return keys;
  }

 private:
  [[nodiscard]] bool IsIssuer(const X509* certificate) const {
    const X509_NAME* const name = X509_get_subject_name(certificate);
    for (int i = 0; i < sk_X509_num(certificates_.get()); ++i) {
      const X509* const other = sk_X509_value(certificates_.get(), i);
      if (X509_NAME_cmp(X509_get_issuer_name(other), name) == 0 &&
          X509_NAME_cmp(X509_get_subject_name(other), name) != 0) {
        return true;
      }
    }
    return false;
  }

  std::vector<Parsed> found_;
  const Chain certificates_{sk_X509_new_null()};
  absl::Status nothing_ = Invalid("it holds no key");  // why, if none is found
};

}  // namespace

absl::StatusOr<PublicKeys> ParsePublicKeys(Bytes encoded) {
  Bundle bundle;
  if (const auto json = AsJson(encoded)) {
    bundle.AddJson(*json);
  } else if (IsTextForm(encoded)) {
    SIGMILL_ASSIGN_OR_RETURN(const std::vector<PemBlock> blocks, ParsePem(encoded));
    for (const PemBlock& block : blocks) bundle.AddPem(block);
  } else {
    SIGMILL_ASSIGN_OR_RETURN(const SecretBytes bytes, WithoutTextEncoding(encoded));
    if (IsTextForm(bytes)) return ParsePublicKeys(bytes);
    bundle.AddBinary(bytes);
  }
  return bundle.Finish();
}

absl::StatusOr<PublicKeys> LoadPublicKeys(const std::vector<std::string>& files) {
  PublicKeys all;
  for (const std::string& file : files) {
    SIGMILL_ASSIGN_OR_RETURN(const SecretBytes encoded, ReadSmallFile(file, kMaxBundleBytes));
    const absl::StatusOr<PublicKeys> keys = ParsePublicKeys(encoded);
    SIGMILL_RETURN_IF_ERROR(At(file, keys.status()));
    for (const auto& key : *keys) {
      const auto same = [&](const auto& known) { return known->bytes == key->bytes; };
      if (std::ranges::none_of(all, same)) all.push_back(key);
    }
  }
  return all;
}

absl::StatusOr<Algorithm> JwkAlgorithm(const JsonObject& jwk) {
  if (jwk.Find("keys") != nullptr) return Invalid("it is a JWK Set; give one of its keys");
  SIGMILL_ASSIGN_OR_RETURN(const std::string_view type, jwk.Text("kty"));
  if (type != "AKP") {
    return OtherAlgorithm("it is a JWK of type " + Quoted(type) + ", not an ML-DSA key");
  }
  SIGMILL_ASSIGN_OR_RETURN(const std::string_view name, jwk.Text("alg"));
  if (const std::optional<Algorithm> algorithm = AlgorithmNamed(name)) return *algorithm;
  return OtherAlgorithm("its algorithm is " + Quoted(name) + ", not ML-DSA");
}

}  // namespace sigmill::keys
