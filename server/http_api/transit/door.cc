// Transit's paths, credentials and errors.
#include "absl/strings/str_split.h"
#include "base/cause.h"
#include "base/json.h"
#include "base/limits.h"
#include "base/text.h"
#include "server/http_api/transit/handlers.h"

namespace sigmill::server {
namespace transit {
namespace {

struct Endpoint {
  std::string_view verb;
  std::string_view pattern;  // KEY and DETAIL stand for any name
  Method method;
  Handled (*handle)(const Path&, Call&, const HttpRequest&);
};

constexpr Endpoint kEndpoints[] = {
    {"POST", "sign/KEY", Method::kTransitSign, Sign},
    {"POST", "sign/KEY/DETAIL", Method::kTransitSign, Sign},
    {"POST", "verify/KEY", Method::kTransitVerify, Verify},
    {"POST", "verify/KEY/DETAIL", Method::kTransitVerify, Verify},
    {"LIST", "keys", Method::kTransitListKeys, ListKeys},
    {"GET", "keys/KEY", Method::kTransitReadKey, ReadKey},
    {"POST", "keys/KEY", Method::kTransitCreateKey, CreateKey},
    {"POST", "keys/KEY/rotate", Method::kTransitRotateKey, RotateKey},
    {"GET", "export/public-key/KEY", Method::kTransitExportKey, ExportPublicKey},
    {"GET", "export/public-key/KEY/DETAIL", Method::kTransitExportKey, ExportPublicKey},
};

// No name of a key needs escaping, so nothing is unescaped.
std::optional<Path> Match(std::string_view pattern, const std::vector<std::string>& parts) {
  const std::vector<std::string> wanted = absl::StrSplit("v1/transit/" + std::string(pattern), '/');
  if (wanted.size() != parts.size()) return std::nullopt;
  Path path;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (wanted[i] == "KEY" || wanted[i] == "DETAIL") {
      (wanted[i] == "KEY" ? path.key : path.detail) = parts[i];
    } else if (wanted[i] != parts[i]) {
      return std::nullopt;
    }
  }
  return path;
}

HttpRoute Route(const HttpRequest& request) {
  for (const char* header : {"x-vault-namespace", "x-vault-wrap-ttl"}) {
    if (request.Header(header).empty()) continue;
    return HttpRoute::Refusing(
        absl::InvalidArgumentError(std::string(header) + " is not supported"));
  }
  const bool listing =
      request.query == "list=true" && (request.verb == "GET" || request.verb == "LIST");
  if (!listing && !request.query.empty()) {
    return HttpRoute::Refusing(absl::InvalidArgumentError("the only query is ?list=true"));
  }
  const std::string verb = listing ? "LIST" : request.verb == "PUT" ? "POST" : request.verb;
  if (request.path.find("//") != std::string::npos) {
    return HttpRoute::Refusing(
        absl::InvalidArgumentError("a part of the path is empty, such as the key's name"));
  }
  const std::vector<std::string> parts = absl::StrSplit(request.path, '/', absl::SkipEmpty());
  bool known = false;
  for (const Endpoint& endpoint : kEndpoints) {
    const std::optional<Path> path = Match(endpoint.pattern, parts);
    if (path && endpoint.verb == verb)
      return {endpoint.method, std::bind_front(endpoint.handle, *path)};
    known = known || path.has_value();
  }
  const std::string asked = Quoted(request.verb + " " + request.path);
  return HttpRoute::Refusing(
      known ? absl::UnimplementedError(asked + " is not supported")
            : WithCause(Cause::kUnsupported,
                        absl::NotFoundError(asked + " is not a path of this API")));
}

void ReadCredentials(const HttpRequest& request, Origin& origin) {
  const auto own = [&] { return Sha256(AsBytes(request.Header("x-vault-token"))); };
  origin.token =
      BearerToken(request.Header("authorization"), request.headers.count("authorization"));
  if (request.Header("x-vault-token").empty()) return;
  if (request.headers.count("x-vault-token") == 1 && origin.token.ok() &&
      origin.token->value_or(own()) == own()) {
    origin.token = own();
  } else {
    origin.token = ErrorWithCause(Cause::kMalformedCredentials,
                                  "give one token, in X-Vault-Token or Authorization");
  }
}

// Vault's clients try again after 429 and after 5xx, and tell a refused token by 403.
ApiReply Refusal(const absl::Status& status) {
  using enum absl::StatusCode;
  constexpr std::pair<absl::StatusCode, unsigned> kStatuses[] = {
      {kInvalidArgument, 400}, {kFailedPrecondition, 400}, {kAlreadyExists, 400},
      {kUnauthenticated, 403}, {kPermissionDenied, 403},   {kNotFound, 404},
      {kUnimplemented, 405},   {kDeadlineExceeded, 408},   {kResourceExhausted, 413},
      {kUnavailable, 503}};
  const auto* const known =
      std::ranges::find(kStatuses, status.code(), &std::pair<absl::StatusCode, unsigned>::first);
  const bool shed = absl::IsResourceExhausted(status) && Hint(status, kRetryAfterMs) >= 0;
  return {shed                           ? 429
          : known != std::end(kStatuses) ? known->second
                                         : 500,
          R"({"errors":[)" + JsonString(std::string(status.message())) + "]}\n"};
}

}  // namespace
}  // namespace transit

const HttpDoor kTransitDoor = {"application/json", limits::kRequestBytes,    false,
                               transit::Route,     transit::ReadCredentials, transit::Refusal};

}  // namespace sigmill::server
