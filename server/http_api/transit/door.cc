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
    {"POST", "jwt/KEY", Method::kTransitSignJwt, SignJwt},
    {"POST", "jwt/KEY/DETAIL", Method::kTransitSignJwt, SignJwt},
    {"LIST", "keys", Method::kTransitListKeys, ListKeys},
    {"GET", "keys/KEY", Method::kTransitReadKey, ReadKey},
    {"POST", "keys/KEY", Method::kTransitCreateKey, CreateKey},
    {"POST", "keys/KEY/rotate", Method::kTransitRotateKey, RotateKey},
    {"GET", "export/public-key/KEY", Method::kTransitExportKey, ExportPublicKey},
    {"GET", "export/public-key/KEY/DETAIL", Method::kTransitExportKey, ExportPublicKey},
};

constexpr std::pair<std::string_view, ApiReply (*)(bool)> kProbes[] = {
    {"/v1/sys/health", Health},
    {"/v1/sys/seal-status", SealStatus},
    {"/v1/sys/init", SealStatus},
    {"/v1/sys/leader", Leader}};

// What follows the mount, which may have any name, and so may the namespaces before it.
std::vector<std::string> AfterMount(const std::string& path) {
  constexpr std::array kFirstWords = {"sign", "verify", "jwt", "keys", "export"};
  const std::vector<std::string> parts = absl::StrSplit(path, '/', absl::SkipEmpty());
  if (parts.size() < 3 || parts[0] != "v1" || parts[1] == "sys" || parts[1] == "auth") return {};
  return {
      std::find_first_of(parts.begin() + 2, parts.end(), kFirstWords.begin(), kFirstWords.end()),
      parts.end()};
}

// No name of a key needs escaping, so nothing is unescaped.
std::optional<Path> Match(std::string_view pattern, const std::vector<std::string>& parts) {
  const std::vector<std::string> wanted = absl::StrSplit(std::string(pattern), '/');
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
  const auto refuse = [](const char* why) {
    return HttpRoute::Refusing(absl::InvalidArgumentError(why));
  };
  if (!request.Header("x-vault-wrap-ttl").empty())
    return refuse("x-vault-wrap-ttl is not supported");
  if (request.verb == "GET" || request.verb == "HEAD") {
    for (const auto& [path, probe] : kProbes) {
      if (request.path == path) return {Method::kHttpOther, nullptr, probe};
    }
  }
  if (request.path == "/v1/auth/token/lookup-self" && request.verb != "DELETE") {
    return {Method::kTransitLookupToken, LookUpToken};
  }
  if (request.path.find("//") != std::string::npos) {
    return refuse("a part of the path is empty, such as the key's name");
  }
  const bool listing =
      request.query == "list=true" && (request.verb == "GET" || request.verb == "LIST");
  const std::string verb = listing ? "LIST" : request.verb == "PUT" ? "POST" : request.verb;
  const std::vector<std::string> parts = AfterMount(request.path);
  bool known = false;
  for (const Endpoint& endpoint : kEndpoints) {
    std::optional<Path> path = Match(endpoint.pattern, parts);
    known = known || path.has_value();
    if (!path || endpoint.verb != verb) continue;
    if (endpoint.handle == ExportPublicKey && request.query.starts_with("format=")) {
      path->format = request.query.substr(request.query.find('=') + 1);
    } else if (!listing && !request.query.empty()) {
      return refuse("the only queries are list=true, and an export's format");
    }
    return {endpoint.method, std::bind_front(endpoint.handle, *path)};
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
      {kCancelled, 408},       {kUnavailable, 503}};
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
