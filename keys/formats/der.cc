#include "keys/formats/der.h"

#include <openssl/err.h>
#include <openssl/pkcs12.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "keys/formats/key_parts.h"

namespace sigmill::keys {
namespace {

// By how their object identifiers start.
constexpr std::pair<std::string_view, const char*> kStrangers[] = {
    {"1.3.6.1.4.1.2.267.12.", "a key of the draft of FIPS 204"},
    {"1.3.6.1.4.1.2.267.", "a Round 3 Dilithium key"},
    {"1.2.840.113549.1.1.", "an RSA key"},
    {"1.2.840.10045.", "an EC key"},
    {"2.16.840.1.101.3.4.4.", "an ML-KEM key"},
};

}  // namespace

absl::Status Invalid(const std::string& why) {
  ERR_clear_error();
  return absl::InvalidArgumentError(why);
}

absl::Status OtherAlgorithm(const std::string& why) { return absl::UnimplementedError(why); }

bool IsPkcs12(Bytes der) {
  const bool is = DecodeAll<PKCS12, PKCS12_free>(der, d2i_PKCS12) != nullptr;
  ERR_clear_error();
  return is;
}

std::optional<Bytes> TakeElement(Bytes& der, uint8_t identifier) {
  if (der.empty() || der[0] != identifier) return std::nullopt;
  const uint8_t* contents = der.data();
  long size = 0;  // NOLINT(google-runtime-int): OpenSSL's type
  int tag = 0;
  int tag_class = 0;
  const int flags =
      ASN1_get_object(&contents, &size, &tag, &tag_class, static_cast<int>(der.size()));
  ERR_clear_error();
  if ((flags & ~V_ASN1_CONSTRUCTED) != 0) return std::nullopt;
  der = der.subspan(contents + size - der.data());
  return Bytes(contents, size);
}

absl::StatusOr<Algorithm> ParseAlgorithmIdentifier(Bytes contents) {
  Bytes parameters = contents;
  TakeElement(parameters, V_ASN1_OBJECT);
  const auto oid = DecodeAll<ASN1_OBJECT, ASN1_OBJECT_free>(
      contents.first(contents.size() - parameters.size()), d2i_ASN1_OBJECT);
  if (oid == nullptr) return Invalid("its algorithm identifier is damaged");

  std::array<char, 128> text{};
  OBJ_obj2txt(text.data(), text.size(), oid.get(), 1);
  const std::string dotted = text.data();
  for (const Algorithm algorithm : kAlgorithms) {
    const auto identifier = AlgorithmIdentifier(algorithm);
    if (!AsText(contents).starts_with(AsText(identifier).substr(2))) continue;
    if (!parameters.empty()) return Invalid("an ML-DSA key may not have parameters");
    return algorithm;
  }
  OBJ_obj2txt(text.data(), text.size(), oid.get(), 0);
  for (const char* arc : {"32", "33", "34"}) {
    if (dotted != absl::StrCat("2.16.840.1.101.3.4.3.", arc)) continue;
    // Such a key must not sign pure ML-DSA, and a key directory has no place to say so.
    return OtherAlgorithm(
        "it is marked as a key for HashML-DSA alone, such as Bouncy Castle's "
        "ML-DSA-65-WITH-SHA512; "
        "make it with the plain ML-DSA parameters, or import its seed with --alg");
  }
  for (const auto& [start, what] : kStrangers) {
    if (dotted.starts_with(start)) {
      return OtherAlgorithm(
          absl::StrCat("it is ", what, " (", text.data(), "), not an ML-DSA key"));
    }
  }
  return OtherAlgorithm(absl::StrCat("its algorithm is ", text.data(), ", not ML-DSA"));
}

}  // namespace sigmill::keys
