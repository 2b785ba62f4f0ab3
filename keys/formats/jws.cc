#include "keys/formats/jws.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/formats/der.h"
#include "keys/formats/pem.h"
#include "keys/formats/public_key.h"

namespace sigmill::keys {
namespace {

// Strictly, or else one token would have many spellings.
absl::StatusOr<std::string> Part(std::string_view text, const std::string& name) {
  std::optional<std::string> bytes = FromBase64(text);
  if (bytes && Base64Url(AsBytes(*bytes)) == text) return *std::move(bytes);
  return Invalid("its " + name + " is not base64url without padding");
}

std::string_view Unwrapped(std::string_view token) {
  token = Trimmed(WithoutBom(token));
  constexpr absl::string_view kScheme = "bearer ";
  const bool bearer = absl::StartsWithIgnoreCase({token.data(), token.size()}, kScheme);
  return bearer ? Trimmed(token.substr(kScheme.size())) : token;
}

absl::Status ReadHeader(const std::string& text, Jws& jws) {
  const size_t signature_bytes = jws.signature.size();
  SIGMILL_ASSIGN_OR_RETURN(const JsonObject header, JsonObject::Parse(text));
  jws.kid = header.Text("kid").value_or("");
  if (header.Find("crit") != nullptr) return Invalid(R"(no extension in "crit" is supported)");
  SIGMILL_ASSIGN_OR_RETURN(const std::string_view name, header.Text("alg"));
  const std::optional<Algorithm> algorithm = AlgorithmNamed(name);
  if (!algorithm) return Invalid("its algorithm is " + Quoted(name) + ", not ML-DSA");
  if (SignatureBytes(*algorithm) == signature_bytes) return absl::OkStatus();
  return Invalid(absl::StrCat("it names ", Quoted(name), ", but the signature has ",
                              signature_bytes, " bytes"));
}

}  // namespace

std::string JwsHeader(const PublicKey& key, const std::string& type) {
  return Base64Url(AsBytes(absl::StrCat(
             R"({"alg":")", std::string(Name(key.algorithm)), R"(","kid":")", Thumbprint(key), "\"",
             type.empty() ? "" : R"(,"typ":)" + JsonString(type), "}"))) +
         ".";
}

std::string JwsSigningInput(const std::string& header, Bytes payload) {
  return header + Base64Url(payload);
}

std::string JwsToken(const std::string& signing_input, Bytes signature) {
  return absl::StrCat(signing_input, ".", Base64Url(signature));
}

absl::StatusOr<Jws> ParseJws(std::string_view token) {
  SIGMILL_RETURN_IF_ERROR(CheckNotWide(AsBytes(token)));
  token = Unwrapped(token);
  const size_t first = token.find('.');
  const size_t last = token.rfind('.');
  if (first == last || token.find('.', first + 1) != last) {
    return Invalid("it is not a compact JWS, which has three parts with dots between them");
  }
  Jws jws;
  jws.signing_input = token.substr(0, last);
  SIGMILL_ASSIGN_OR_RETURN(const std::string header, Part(token.substr(0, first), "header"));
  SIGMILL_ASSIGN_OR_RETURN(jws.payload, Part(token.substr(first + 1, last - first - 1), "payload"));
  SIGMILL_ASSIGN_OR_RETURN(jws.signature, Part(token.substr(last + 1), "signature"));
  SIGMILL_RETURN_IF_ERROR(At("the JWS header", ReadHeader(header, jws)));
  return jws;
}

}  // namespace sigmill::keys
