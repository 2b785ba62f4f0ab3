#include "keys/encoding.h"

#include <openssl/asn1.h>
#include <openssl/err.h>
#include <openssl/objects.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <openssl/x509.h>

#include <algorithm>
#include <array>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cpu_fallback/reference/reference.h"
#include "keys/files.h"

namespace sigmill::keys {
namespace {

template <class T, void (*Free)(T*)>
struct Freer {
  void operator()(T* object) const { Free(object); }
};
template <class T, void (*Free)(T*)>
using Owned = std::unique_ptr<T, Freer<T, Free>>;

constexpr std::array kOids = {"2.16.840.1.101.3.4.3.17", "2.16.840.1.101.3.4.3.18",
                              "2.16.840.1.101.3.4.3.19"};

absl::Status Invalid(const std::string& why) {
  ERR_clear_error();
  return absl::InvalidArgumentError(why);
}

ASN1_OBJECT* NewOid(Algorithm algorithm) {
  return OBJ_txt2obj(kOids[static_cast<size_t>(algorithm)], 1);
}

absl::StatusOr<Algorithm> AlgorithmOf(const X509_ALGOR* identifier) {
  const ASN1_OBJECT* oid = nullptr;
  int parameters = 0;
  X509_ALGOR_get0(&oid, &parameters, nullptr, identifier);
  std::array<char, 128> text{};
  OBJ_obj2txt(text.data(), text.size(), oid, 1);
  for (const Algorithm algorithm : kAlgorithms) {
    if (std::string_view(text.data()) != kOids[static_cast<size_t>(algorithm)]) continue;
    if (parameters != V_ASN1_UNDEF) return Invalid("an ML-DSA key may not have parameters");
    return algorithm;
  }
  OBJ_obj2txt(text.data(), text.size(), oid, 0);
  return Invalid(absl::StrCat("its algorithm is ", text.data(), ", not ML-DSA"));
}

// The contents of the PEM block with this label, or the input itself if it is not PEM.
absl::StatusOr<SecretBytes> Unarmor(Bytes encoded, const std::string& label) {
  if (encoded.empty()) return Invalid("the file is empty");
  const size_t begin = AsText(encoded).find("-----BEGIN ");
  if (begin == std::string_view::npos) return SecretBytes(encoded.begin(), encoded.end());

  const Owned<BIO, BIO_free_all> input(
      BIO_new_mem_buf(&encoded[begin], static_cast<int>(encoded.size() - begin)));
  for (std::string other;;) {
    char* name = nullptr;
    char* headers = nullptr;
    uint8_t* der = nullptr;
    long size = 0;  // NOLINT(google-runtime-int): OpenSSL's type
    if (PEM_read_bio_ex(input.get(), &name, &headers, &der, &size,
                        PEM_FLAG_SECURE | PEM_FLAG_EAY_COMPATIBLE) != 1) {
      return Invalid(other.empty() ? "its PEM block is cut off or damaged"
                                   : absl::StrCat("it holds a PEM block of type ", other,
                                                  ", where ", label, " is needed"));
    }
    const absl::Cleanup freer = [&] {
      OPENSSL_secure_free(name);
      OPENSSL_secure_free(headers);
      OPENSSL_secure_clear_free(der, size);
    };
    if (name == label) return SecretBytes(der, der + size);
    other = name;
  }
}

template <class Text>
Text Armor(Bytes der, const char* label) {
  const Owned<BIO, BIO_free_all> output(BIO_new(BIO_s_secmem()));
  PEM_write_bio(output.get(), label, "", der.data(), static_cast<int>(der.size()));
  char* text = nullptr;
  const auto size = BIO_get_mem_data(output.get(), &text);
  return Text(text, text + size);
}

// Calls one of OpenSSL's d2i functions, which must use up the input.
template <class T, void (*Free)(T*), class Decode>
Owned<T, Free> DecodeAll(Bytes der, Decode decode) {
  const uint8_t* next = der.data();
  Owned<T, Free> object(decode(nullptr, &next, static_cast<int>(der.size())));
  if (next != der.data() + der.size()) object.reset();
  return object;
}

template <class Out, class T, class Encode>
Out EncodeAll(const T* object, Encode encode) {
  Out der(encode(object, nullptr), 0);
  auto* next = reinterpret_cast<uint8_t*>(der.data());
  encode(object, &next);
  return der;
}

// Takes the element with this identifier octet off the front of `der`, and returns its contents.
std::optional<Bytes> TakeElement(Bytes& der, uint8_t identifier) {
  const uint8_t* contents = der.data();
  long size = 0;  // NOLINT(google-runtime-int): OpenSSL's type
  int tag = 0;
  int tag_class = 0;
  if (der.empty() || der[0] != identifier) return std::nullopt;
  const int flags =
      ASN1_get_object(&contents, &size, &tag, &tag_class, static_cast<int>(der.size()));
  if ((flags & ~V_ASN1_CONSTRUCTED) != 0) return std::nullopt;
  der = der.subspan(contents + size - der.data());
  return Bytes(contents, size);
}

// RFC 9881's CHOICE of a seed [0], an expanded key, or a SEQUENCE of both.
absl::StatusOr<std::shared_ptr<const KeyPair>> FromChoice(Algorithm algorithm, Bytes choice) {
  std::optional<Bytes> seed = TakeElement(choice, V_ASN1_CONTEXT_SPECIFIC);
  std::optional<Bytes> expanded;
  if (!seed) expanded = TakeElement(choice, V_ASN1_OCTET_STRING);
  if (!seed && !expanded) {
    Bytes both = TakeElement(choice, V_ASN1_CONSTRUCTED | V_ASN1_SEQUENCE).value_or(Bytes());
    seed = TakeElement(both, V_ASN1_OCTET_STRING);
    expanded = TakeElement(both, V_ASN1_OCTET_STRING);
    if (!seed || !expanded || !both.empty()) seed = expanded = std::nullopt;
  }
  if ((!seed && !expanded) || !choice.empty()) {
    return Invalid("its private key is in none of the forms of RFC 9881: seed, expanded or both");
  }

  if (seed) {
    Secret<Seed> xi{};
    if (seed->size() != xi.size()) {
      return Invalid(absl::StrCat("its seed has ", seed->size(), " bytes, not 32"));
    }
    std::ranges::copy(*seed, xi.begin());
    auto pair = KeyPair::FromSeed(*reference::NewBackend(), algorithm, xi);
    if (expanded &&
        (expanded->size() != pair->private_key.size() ||
         CRYPTO_memcmp(expanded->data(), pair->private_key.data(), expanded->size()) != 0)) {
      return Invalid("its expanded key does not follow from its seed");
    }
    return pair;
  }
  auto public_key = reference::DerivePublicKey(algorithm, *expanded);
  if (!public_key.ok())
    return Invalid("its expanded key is damaged: " + public_key.error().message);
  auto pair = std::make_shared<KeyPair>();
  pair->public_key = {algorithm, *std::move(public_key)};
  pair->private_key.assign(expanded->begin(), expanded->end());
  return pair;
}

template <class Parse>
auto Load(const std::filesystem::path& path, Parse parse) -> decltype(parse(Bytes())) {
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes encoded, ReadKeyFile(path));
  auto key = parse(encoded);
  SIGMILL_RETURN_IF_ERROR(At(path.string(), key.status()));
  return key;
}

std::string Base64Url(Bytes bytes) {
  return absl::WebSafeBase64Escape({AsText(bytes).data(), bytes.size()});
}

}  // namespace

absl::StatusOr<std::shared_ptr<const KeyPair>> Generate(Algorithm algorithm) {
  Secret<Seed> xi{};
  if (RAND_priv_bytes(xi.data(), kSeedBytes) != 1) {
    return absl::InternalError("the random number generator failed");
  }
  return KeyPair::FromSeed(*reference::NewBackend(), algorithm, xi);
}

absl::StatusOr<std::shared_ptr<const KeyPair>> ParsePrivateKey(Bytes encoded) {
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes der, Unarmor(encoded, PEM_STRING_PKCS8INF));
  const auto info =
      DecodeAll<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free>(der, d2i_PKCS8_PRIV_KEY_INFO);
  if (info == nullptr) return Invalid("it is not a whole PKCS#8 private key, in PEM or DER");
  const uint8_t* choice = nullptr;
  int size = 0;
  const X509_ALGOR* identifier = nullptr;
  PKCS8_pkey_get0(nullptr, &choice, &size, &identifier, info.get());
  SIGMILL_ASSIGN_OR_RETURN(const Algorithm algorithm, AlgorithmOf(identifier));
  return FromChoice(algorithm, Bytes(choice, size));
}

absl::StatusOr<std::shared_ptr<const PublicKey>> ParsePublicKey(Bytes encoded) {
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes der, Unarmor(encoded, PEM_STRING_PUBLIC));
  Bytes raw = der;
  std::optional<Algorithm> algorithm = AlgorithmOfPublicKey(raw.size());
  const auto info = DecodeAll<X509_PUBKEY, X509_PUBKEY_free>(der, d2i_X509_PUBKEY);
  ERR_clear_error();  // this OpenSSL cannot use the key, which is no matter
  if (info != nullptr) {
    const uint8_t* bits = nullptr;
    int size = 0;
    X509_ALGOR* identifier = nullptr;
    X509_PUBKEY_get0_param(nullptr, &bits, &size, &identifier, info.get());
    SIGMILL_ASSIGN_OR_RETURN(algorithm, AlgorithmOf(identifier));
    raw = Bytes(bits, size);
  }
  if (!algorithm || raw.size() != PublicKeyBytes(*algorithm)) {
    return Invalid("it is not a whole ML-DSA public key, in PEM, DER or raw");
  }
  return std::make_shared<PublicKey>(PublicKey{*algorithm, {raw.begin(), raw.end()}});
}

absl::StatusOr<std::shared_ptr<const KeyPair>> LoadPrivateKey(const std::filesystem::path& path) {
  return Load(path, ParsePrivateKey);
}

absl::StatusOr<std::shared_ptr<const PublicKey>> LoadPublicKey(const std::filesystem::path& path) {
  return Load(path, ParsePublicKey);
}

SecretBytes PrivateKeyPem(const KeyPair& pair) {
  const bool has_seed = !pair.seed.empty();
  const SecretBytes& secret = has_seed ? pair.seed : pair.private_key;
  const int tag = has_seed ? 0 : V_ASN1_OCTET_STRING;
  const int size = ASN1_object_size(0, static_cast<int>(secret.size()), tag);
  auto* const choice = static_cast<uint8_t*>(OPENSSL_malloc(size));
  uint8_t* contents = choice;
  ASN1_put_object(&contents, 0, static_cast<int>(secret.size()), tag,
                  has_seed ? V_ASN1_CONTEXT_SPECIFIC : V_ASN1_UNIVERSAL);
  std::ranges::copy(secret, contents);

  // It takes `choice` over, and wipes it.
  const Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free> info(PKCS8_PRIV_KEY_INFO_new());
  PKCS8_pkey_set0(info.get(), NewOid(pair.algorithm()), 0, V_ASN1_UNDEF, nullptr, choice, size);
  return Armor<SecretBytes>(EncodeAll<SecretBytes>(info.get(), i2d_PKCS8_PRIV_KEY_INFO),
                            PEM_STRING_PKCS8INF);
}

std::string PublicKeyDer(const PublicKey& key) {
  const Owned<X509_PUBKEY, X509_PUBKEY_free> info(X509_PUBKEY_new());
  X509_PUBKEY_set0_param(info.get(), NewOid(key.algorithm), V_ASN1_UNDEF, nullptr,
                         static_cast<uint8_t*>(OPENSSL_memdup(key.bytes.data(), key.bytes.size())),
                         static_cast<int>(key.bytes.size()));
  return EncodeAll<std::string>(info.get(), i2d_X509_PUBKEY);
}

std::string PublicKeyPem(const PublicKey& key) {
  return Armor<std::string>(AsBytes(PublicKeyDer(key)), PEM_STRING_PUBLIC);
}

std::string PublicKeyJwk(const PublicKey& key) {
  // The thumbprint covers these members, in this order.
  const std::string members = absl::StrCat(R"({"alg":")", std::string(Name(key.algorithm)),
                                           R"(","kty":"AKP","pub":")", Base64Url(key.bytes), "\"");
  const std::string canonical = members + "}";
  std::array<uint8_t, SHA256_DIGEST_LENGTH> thumbprint{};
  SHA256(AsBytes(canonical).data(), canonical.size(), thumbprint.data());
  return absl::StrCat(members, R"(,"kid":")", Base64Url(thumbprint), "\"}");
}

}  // namespace sigmill::keys
