#include "server/http_api/aws/sigv4.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/cause.h"
#include "base/status.h"
#include "base/text.h"

namespace sigmill::server::aws {
namespace {

constexpr char kScheme[] = "AWS4-HMAC-SHA256";
constexpr char kTimeFormat[] = "%E4Y%m%dT%H%M%SZ";
constexpr absl::Duration kMostSkew = absl::Minutes(5);

absl::Status Malformed(const std::string& why) {
  return ErrorWithCause(Cause::kMalformedCredentials, why);
}

struct Authorization {
  std::string access_key;
  std::vector<std::string> scope;  // the day, the region, the service and a constant
  std::vector<std::string> headers;
  std::string signature;
};

absl::StatusOr<Authorization> AuthorizationOf(const HttpRequest& request) {
  const std::string header(request.Header("authorization"));
  absl::string_view rest = header;
  std::map<std::string, std::string> parts;
  if (request.headers.count("authorization") == 1 && absl::ConsumePrefix(&rest, kScheme)) {
    for (const absl::string_view part :
         absl::StrSplit(rest, absl::ByAnyChar(", "), absl::SkipEmpty())) {
      parts.insert(
          std::pair<std::string, std::string>(absl::StrSplit(part, absl::MaxSplits('=', 1))));
    }
  }
  const std::vector<std::string> credential = absl::StrSplit(parts["Credential"], '/');
  if (credential.size() != 5 || credential[4] != "aws4_request" || parts["Signature"].empty()) {
    return Malformed(absl::StrCat("the Authorization header must be ", kScheme,
                                  " with a Credential, SignedHeaders and a Signature"));
  }
  return Authorization{credential[0],
                       {credential.begin() + 1, credential.end()},
                       absl::StrSplit(parts["SignedHeaders"], ';'),
                       parts["Signature"]};
}

std::string CanonicalRequest(const HttpRequest& request, const std::vector<std::string>& headers) {
  std::string text = absl::StrCat(request.verb, "\n", request.path, "\n", request.query, "\n");
  for (const std::string& name : headers) {
    const auto [first, end] = request.headers.equal_range(name);
    const auto squeeze = [](std::string* out, const auto& header) {
      *out += absl::StrJoin(
          absl::StrSplit(header.second, absl::ByAnyChar(" \t"), absl::SkipEmpty()), " ");
    };
    absl::StrAppend(&text, name, ":", absl::StrJoin(first, end, ",", squeeze), "\n");
  }
  return absl::StrCat(text, "\n", absl::StrJoin(headers, ";"), "\n",
                      Hex(Sha256(AsBytes(request.body))));
}

// Each of the texts is taken under the key that the one before has given.
bool ChainGives(Bytes secret, const std::vector<std::string>& texts, const std::string& signature) {
  SecretBytes key = {'A', 'W', 'S', '4'};
  key.insert(key.end(), secret.begin(), secret.end());
  for (const std::string& text : texts) {
    SecretBytes next(SHA256_DIGEST_LENGTH);
    if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), AsBytes(text).data(),
             text.size(), next.data(), nullptr) == nullptr) {
      return false;
    }
    key = std::move(next);
  }
  const std::string expected = Hex(key);
  return signature.size() == expected.size() &&
         CRYPTO_memcmp(signature.data(), expected.data(), expected.size()) == 0;
}

absl::Status CheckScope(const Authorization& given, absl::Time time, absl::Time now) {
  const auto text = [](absl::Time t) {
    return absl::FormatTime(kTimeFormat, t, absl::UTCTimeZone());
  };
  if (given.scope[2] != "kms" || given.scope[0] != text(time).substr(0, 8)) {
    return ErrorWithCause(Cause::kBadProof,
                          "the credential must be scoped to kms, and to the day of X-Amz-Date");
  }
  if (absl::AbsDuration(now - time) <= kMostSkew) return absl::OkStatus();
  // The SDKs look for these first words, and then correct for their clock.
  return ErrorWithCause(
      Cause::kBadProof,
      absl::StrCat(time < now ? "Signature expired: " : "Signature not yet current: ", text(time),
                   " is over 5 minutes from ", text(now)));
}

}  // namespace

absl::StatusOr<Proof> ProofOf(const HttpRequest& request, absl::Time now) {
  SIGMILL_ASSIGN_OR_RETURN(const Authorization given, AuthorizationOf(request));
  if (std::ranges::adjacent_find(given.headers, std::greater_equal()) != given.headers.end()) {
    return Malformed("SignedHeaders must be in order, and name each once");
  }
  for (const char* name : {"host", "x-amz-date", "x-amz-target"}) {
    if (request.headers.count(name) == 1 && std::ranges::count(given.headers, name) == 1) continue;
    return Malformed(absl::StrCat("the header ", name, " must be given once, and signed"));
  }
  const std::string date(request.Header("x-amz-date"));
  absl::Time time;
  if (!absl::ParseTime(kTimeFormat, date, &time, nullptr)) {
    return Malformed("X-Amz-Date must be of the form 20300131T235959Z");
  }
  if (!request.Header("x-amz-security-token").empty()) {
    return absl::UnauthenticatedError(
        "a session token is not known here; give only the access key");
  }
  std::vector<std::string> texts = given.scope;
  texts.push_back(absl::StrCat(kScheme, "\n", date, "\n", absl::StrJoin(given.scope, "/"), "\n",
                               Hex(Sha256(AsBytes(CanonicalRequest(request, given.headers))))));
  const auto check = [texts, signature = given.signature,
                      scoped = CheckScope(given, time, now)](Bytes secret) {
    if (ChainGives(secret, texts, signature)) return scoped;
    return ErrorWithCause(Cause::kBadProof,
                          "the request's signature does not match; check the secret access key");
  };
  return Proof{given.access_key, check};
}

std::string RegionOf(const HttpRequest& request) {
  const absl::StatusOr<Authorization> given = AuthorizationOf(request);
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || c == '-'; };
  const bool named =
      given.ok() && given->scope[1].size() <= 32 && std::ranges::all_of(given->scope[1], fits);
  return named ? given->scope[1] : "us-east-1";
}

}  // namespace sigmill::server::aws
