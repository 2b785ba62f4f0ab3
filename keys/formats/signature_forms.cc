#include "keys/formats/signature_forms.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/formats/der.h"
#include "keys/formats/jws.h"
#include "keys/formats/pem.h"

namespace sigmill::keys {
namespace {

absl::StatusOr<SecretBytes> Decode(Bytes encoded) {
  SIGMILL_ASSIGN_OR_RETURN(const std::vector<PemBlock> blocks, ParsePem(encoded));
  if (blocks.size() == 1 && blocks[0].contents) return *blocks[0].contents;
  return WithoutTextEncoding(encoded);
}

}  // namespace

std::optional<Algorithm> AlgorithmOfSignature(size_t bytes) {
  for (const Algorithm algorithm : kAlgorithms) {
    if (SignatureBytes(algorithm) == bytes) return algorithm;
  }
  return std::nullopt;
}

absl::StatusOr<std::string> ParseSignature(std::string_view encoded) {
  const absl::StatusOr<SecretBytes> bytes = Decode(AsBytes(encoded));
  if (bytes.ok() && AlgorithmOfSignature(bytes->size())) return std::string(AsText(*bytes));
  if (AlgorithmOfSignature(encoded.size())) return std::string(encoded);
  SIGMILL_RETURN_IF_ERROR(bytes.status());
  SIGMILL_RETURN_IF_ERROR(CheckNotWide(AsBytes(encoded)));
  if (ParseJws(encoded).ok()) return Invalid("it is a JWS; give --jws");
  return Invalid(absl::StrCat("it has ", bytes->size(), " bytes",
                              bytes->size() != encoded.size() ? " once decoded" : "",
                              ", but an ML-DSA signature has 2420, 3309 or 4627"));
}

}  // namespace sigmill::keys
