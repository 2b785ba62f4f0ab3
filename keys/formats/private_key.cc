#include "keys/formats/private_key.h"

#include <openssl/rand.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "cpu_fallback/reference/reference.h"
#include "keys/files.h"
#include "keys/formats/der.h"
#include "keys/formats/key_parts.h"
#include "keys/formats/pem.h"
#include "keys/formats/public_key.h"
#include "keys/formats/public_key_forms.h"

namespace sigmill::keys {
namespace {

using Pair = absl::StatusOr<std::shared_ptr<const KeyPair>>;

Pair FromParts(Algorithm algorithm, const Parts& parts) {
  auto pair = Assemble(*reference::NewBackend(), algorithm, parts);
  if (!pair.ok()) return Invalid(pair.error().message);
  return *std::move(pair);
}

// The forms without framing, which their sizes tell apart.
std::optional<Parts> BareParts(Algorithm algorithm, Bytes bytes) {
  const size_t expanded = PrivateKeyBytes(algorithm);
  if (bytes.size() == kSeedBytes) return Parts{.seed = bytes};
  if (bytes.size() == expanded) return Parts{.expanded = bytes};
  if (bytes.size() != expanded + PublicKeyBytes(algorithm)) return std::nullopt;
  return Parts{.expanded = bytes.first(expanded), .public_key = bytes.subspan(expanded)};
}

// RFC 9881's CHOICE of a seed [0], an expanded key, or a SEQUENCE of both. Older encoders left the
// framing out, or put one OCTET STRING more around it.
std::optional<Parts> ChoiceParts(Algorithm algorithm, Bytes choice, int wrappers = 2) {
  if (auto parts = BareParts(algorithm, choice)) return parts;
  std::optional<Parts> parts;
  if (const auto seed = TakeElement(choice, kTag0)) {
    parts = {.seed = seed};
  } else if (const auto inner = TakeElement(choice, kOctetString)) {
    if (wrappers > 0) parts = ChoiceParts(algorithm, *inner, wrappers - 1);
  } else if (auto both = TakeElement(choice, kSequence)) {
    parts = {.seed = TakeElement(*both, kOctetString),
             .expanded = TakeElement(*both, kOctetString)};
    if (!parts->expanded || !both->empty()) return std::nullopt;
  }
  return choice.empty() ? parts : std::nullopt;
}

// OneAsymmetricKey (RFC 5958), whose second version may carry the public key. Null for all else.
Pair FromPkcs8(Bytes der) {
  Bytes info = TakeElement(der, kSequence).value_or(Bytes());
  const auto version = TakeElement(info, kInteger);
  const auto identifier = TakeElement(info, kSequence);
  const auto choice = TakeElement(info, kOctetString);
  TakeElement(info, kTag0 | V_ASN1_CONSTRUCTED);  // attributes
  const auto bits = TakeElement(info, kTag0 | 1);
  if (!version || !identifier || !choice || !info.empty() || !der.empty()) return nullptr;
  if (version->size() != 1 || version->front() > 1) {
    return Invalid("its PKCS#8 version is not known");
  }
  if (bits && (bits->empty() || bits->front() != 0)) {
    return Invalid("its public key is not whole bytes");
  }

  SIGMILL_ASSIGN_OR_RETURN(const Algorithm algorithm, ParseAlgorithmIdentifier(*identifier));
  std::optional<Parts> parts = ChoiceParts(algorithm, *choice);
  if (!parts) {
    return Invalid("its private key is in none of the forms of RFC 9881: seed, expanded or both");
  }
  if (bits) parts->public_key = bits->subspan(1);
  return FromParts(algorithm, *parts);
}

absl::Status IsPublic() { return Invalid("it is a public key, where a private one is needed"); }

absl::Status WhatElseItIs(Bytes bytes) {
  if (ParsePublicKeys(bytes).ok()) return IsPublic();
  if (IsPkcs12(bytes)) {
    return Invalid(
        "it is PKCS#12; with OpenSSL 3.5 or later, `openssl pkcs12 -in FILE -nocerts -out "
        "key.pem` takes out its key");
  }
  SIGMILL_RETURN_IF_ERROR(CheckNotWide(bytes));
  if (const auto other = DecodeAll<EVP_PKEY, EVP_PKEY_free>(bytes, d2i_AutoPrivateKey)) {
    return Invalid(
        absl::StrCat("it is an ", EVP_PKEY_get0_type_name(other.get()), " key, not an ML-DSA key"));
  }
  return Invalid(absl::StrCat("it is not a whole PKCS#8 private key, and its ", bytes.size(),
                              " bytes are neither a seed of 32 nor an expanded key"));
}

Pair FromBinary(Bytes bytes, std::optional<Algorithm> named) {
  if (Pair pair = FromPkcs8(bytes); !pair.ok() || *pair != nullptr) return pair;
  if (bytes.size() == kSeedBytes) {
    if (named) return FromParts(*named, {.seed = bytes});
    return Invalid("it is a bare seed, which fits any parameter set; name its own with --alg");
  }
  for (const Algorithm algorithm : kAlgorithms) {
    if (const auto parts = BareParts(algorithm, bytes)) return FromParts(algorithm, *parts);
  }
  return WhatElseItIs(bytes);
}

// The JSON parser does not wipe its buffers, so it gets a copy with the seed's place filled in.
Pair FromJwk(std::string_view text) {
  constexpr size_t kSeedCharacters = CeilDiv<size_t>(4 * kSeedBytes, 3);
  const size_t name = std::min(text.find(R"("priv")"), text.size());
  const size_t start = std::min(text.find_first_not_of(": \t\r\n\"", name + 6), text.size());
  const std::string_view seed_text = text.substr(start, kSeedCharacters);
  const std::string filler(seed_text.size(), 'A');
  SecretBytes copy(text.begin(), text.end());
  const bool hidden = seed_text.find_first_of("\"\\") == std::string_view::npos;
  if (hidden) std::ranges::copy(filler, copy.begin() + static_cast<ptrdiff_t>(start));

  SIGMILL_ASSIGN_OR_RETURN(const JsonObject jwk, JsonObject::Parse(AsText(copy)));
  SIGMILL_ASSIGN_OR_RETURN(const Algorithm algorithm, JwkAlgorithm(jwk));
  if (jwk.Find("priv") == nullptr) return IsPublic();
  SIGMILL_ASSIGN_OR_RETURN(const std::string_view seen, jwk.Text("priv"));
  const std::optional<SecretBytes> seed = SecretFromBase64(AsBytes(seed_text));
  if (!hidden || !seed || (seen != filler && seen != filler + "=")) {
    return Invalid(R"(its "priv" is not a seed of 32 bytes in base64url)");
  }
  if (jwk.Find("pub") == nullptr) return FromParts(algorithm, {.seed = *seed});
  SIGMILL_ASSIGN_OR_RETURN(const std::string public_key, jwk.Base64Bytes("pub"));
  return FromParts(algorithm, {.seed = *seed, .public_key = AsBytes(public_key)});
}

// Half of a hex seed, a typed line or the start of a PEM file would make a weak key. One true seed
// in 2^43 is all text.
bool LooksTyped(Bytes bytes) {
  const auto text = [](uint8_t c) { return absl::ascii_isprint(c) || absl::ascii_isspace(c); };
  return std::ranges::all_of(bytes, text) &&
         std::ranges::count(bytes, bytes[0]) != std::ssize(bytes);
}

// The one private key of a PEM file, or what a file that is not PEM stands for.
absl::StatusOr<SecretBytes> Unarmor(Bytes encoded) {
  if (encoded.size() == kSeedBytes) {
    if (LooksTyped(encoded)) {
      return Invalid("it is 32 characters of text, so it may be cut off; a seed in hex has 64");
    }
    return SecretBytes(encoded.begin(), encoded.end());
  }
  SIGMILL_ASSIGN_OR_RETURN(const std::vector<PemBlock> blocks, ParsePem(encoded));
  if (blocks.empty()) return WithoutTextEncoding(encoded);

  const auto is_private = [](const PemBlock& block) {
    return block.label.ends_with("PRIVATE KEY");
  };
  if (std::ranges::count_if(blocks, is_private) > 1) {
    return Invalid("it holds several private keys");
  }
  const auto block = std::ranges::find_if(blocks, is_private);
  if (block == blocks.end()) {
    const std::string& label = blocks[0].label;
    if (label.ends_with("PUBLIC KEY")) return IsPublic();
    if (label.ends_with("REQUEST"))
      return Invalid("it is a certificate request, not a private key");
    if (label.ends_with("CERTIFICATE") || label == "PKCS7")
      return Invalid("it is a certificate, not a private key");
    return Invalid("it holds a PEM block of type " + Quoted(label) + ", and no private key");
  }
  for (const std::string other : {"RSA", "EC", "OPENSSH"}) {
    if (block->label == other + " PRIVATE KEY") {
      return Invalid("it is an " + other + " key, not an ML-DSA key");
    }
  }
  if (!block->contents) return Invalid("its PEM block is not base64");
  return *block->contents;
}

SecretBytes PrivateJwk(const KeyPair& pair) {
  const std::string members = PublicKeyJwk(pair.public_key);
  SecretBytes jwk(members.begin(), members.end() - 1);
  std::string seed = Base64Url(pair.seed);
  for (const std::string_view part : {R"(,"priv":")", seed.c_str(), "\"}\n"}) {
    jwk.insert(jwk.end(), part.begin(), part.end());
  }
  Wipe(seed.data(), seed.size());
  return jwk;
}

}  // namespace

Pair Generate(Algorithm algorithm) {
  Secret<Seed> xi{};
  if (RAND_priv_bytes(xi.data(), kSeedBytes) != 1) {
    return absl::InternalError("the random number generator failed");
  }
  return FromParts(algorithm, {.seed = Bytes(xi)});
}

absl::StatusOr<PrivateKey> ParsePrivateKey(Bytes encoded, const ParseOptions& options) {
  PrivateKey key;
  if (const auto json = AsJson(encoded)) {
    SIGMILL_ASSIGN_OR_RETURN(key.pair, FromJwk(*json));
  } else {
    SIGMILL_ASSIGN_OR_RETURN(SecretBytes bytes, Unarmor(encoded));
    if (bytes.size() < encoded.size() && IsTextForm(bytes)) return ParsePrivateKey(bytes, options);
    key.was_encrypted = IsEncrypted(bytes);
    if (key.was_encrypted) {
      SIGMILL_ASSIGN_OR_RETURN(bytes, Decrypt(bytes, options.passphrase));
    }
    SIGMILL_ASSIGN_OR_RETURN(key.pair, FromBinary(bytes, options.algorithm));
  }
  if (options.algorithm.value_or(key.pair->algorithm()) == key.pair->algorithm()) return key;
  return Invalid(absl::StrCat("it is an ", std::string(Name(key.pair->algorithm())), " key, not ",
                              std::string(Name(*options.algorithm))));
}

std::optional<Sha256Digest> HashOfEncryptedKey(Bytes encoded) {
  const SecretBytes der = Unarmor(encoded).value_or(SecretBytes());
  return IsEncrypted(der) ? std::optional(Sha256(der)) : std::nullopt;
}

absl::StatusOr<PrivateKey> LoadPrivateKey(const std::filesystem::path& path,
                                          const ParseOptions& options) {
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes encoded, ReadSmallFile(path));
  absl::StatusOr<PrivateKey> key = ParsePrivateKey(encoded, options);
  SIGMILL_RETURN_IF_ERROR(At(path.string(), key.status()));
  return key;
}

absl::StatusOr<SecretBytes> EncodePrivateKey(const KeyPair& pair, Form form, Format format,
                                             const Passphrase& passphrase) {
  if (pair.seed.empty() && (form != Form::kExpanded || format == Format::kJwk)) {
    return Invalid("the key came without its seed, so it has only the expanded form, and no JWK");
  }
  if (format == Format::kPem || format == Format::kDer) {
    SecretBytes der = PrivateKeyDer(pair.algorithm(), form == Form::kExpanded ? Bytes() : pair.seed,
                                    form == Form::kSeed ? Bytes() : pair.private_key);
    if (!passphrase.empty()) {
      SIGMILL_ASSIGN_OR_RETURN(der, Encrypt(der, passphrase));
    }
    if (format == Format::kDer) return der;
    return Pem(passphrase.empty() ? "PRIVATE KEY" : "ENCRYPTED PRIVATE KEY", der);
  }
  if (!passphrase.empty()) return Invalid("only PEM and DER can be encrypted");
  if (form == Form::kSeed) return format == Format::kJwk ? PrivateJwk(pair) : pair.seed;
  if (form == Form::kExpanded && format == Format::kRaw) return pair.private_key;
  return Invalid("a JWK holds the seed, and a raw key either the seed or the expanded key");
}

}  // namespace sigmill::keys
