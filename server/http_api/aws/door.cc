// AWS KMS's protocol, credentials and errors.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/cause.h"
#include "base/status.h"
#include "base/text.h"
#include "server/http_api/aws/actions.h"
#include "server/http_api/aws/sigv4.h"

namespace sigmill::server {
namespace aws {

// Some SDKs correct their clock by the Date.
ApiReply ErrorReply(unsigned status, const std::string& type, const std::string& message) {
  return {
      status,
      absl::StrCat(R"({"__type":")", type, R"(","message":)", JsonString(message), "}"),
      {{"Date", absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::Now(), absl::UTCTimeZone())}}};
}

namespace {

constexpr size_t kBodyBytes = size_t{32} << 10;  // twice the largest that makes sense

constexpr std::pair<Method, Action*> kActions[] = {{Method::kAwsSign, Sign},
                                                   {Method::kAwsVerify, Verify},
                                                   {Method::kAwsGetPublicKey, GetPublicKey},
                                                   {Method::kAwsDescribeKey, DescribeKey},
                                                   {Method::kAwsListKeys, ListKeys},
                                                   {Method::kAwsListAliases, ListAliases}};

// Keys belong to no account, so a reply keeps to the partition, region and account that the request
// has named.
std::string StartOfArns(const HttpRequest& request, const JsonObject& body) {
  constexpr size_t kLongerThanAny = 100;
  if (const JsonObject::Value* const id = body.Find("KeyId")) {
    const std::vector<std::string> parts = absl::StrSplit(id->text, absl::MaxSplits(':', 5));
    const size_t size = id->text.size() - parts.back().size();
    if (parts.size() == 6 && size < kLongerThanAny) return id->text.substr(0, size);
  }
  return absl::StrCat("arn:aws:kms:", RegionOf(request), ":000000000000:");
}

absl::StatusOr<MakeReply> Act(Action* action, Call& call, const HttpRequest& request) {
  SIGMILL_ASSIGN_OR_RETURN(const JsonObject body, ParseBody(request.body));
  Fields fields(body);
  return action(call, fields, StartOfArns(request, body));
}

HttpRoute Route(const HttpRequest& request) {
  if (request.verb != "POST" || request.path != "/" || !request.query.empty()) {
    return HttpRoute::Refusing(absl::UnimplementedError("AWS KMS's requests are POST /"));
  }
  const std::string_view target = request.Header("x-amz-target");
  for (const auto& [method, action] : kActions) {
    const std::string name = kMethodNames[static_cast<size_t>(method)];
    if (target == "TrentService" + name.substr(name.find('.')))
      return {method, std::bind_front(Act, action)};
  }
  return HttpRoute::Refusing(absl::UnimplementedError(Quoted(target) + " is not supported"));
}

void ReadCredentials(const HttpRequest& request, Origin& origin) {
  if (!request.headers.contains("authorization")) return;
  absl::StatusOr<Proof> proof = ProofOf(request, absl::Now());
  proof.ok() ? void(origin.proof = *std::move(proof)) : void(origin.token = proof.status());
}

// The SDKs try again after a ThrottlingException and after 5xx, and after nothing else.
ApiReply Refusal(const absl::Status& status) {
  const auto reply = [&](const std::string& type, unsigned code = 400) {
    return ErrorReply(code, type, std::string(status.message()));
  };
  if (const auto type = status.GetPayload(kErrorType)) return reply(std::string(*type));
  switch (CauseOf(status)) {
    using enum Cause;
    case kNoCredentials:
      return reply("MissingAuthenticationTokenException");
    case kUnknownCredentials:
      return reply("UnrecognizedClientException");
    case kExpiredCredentials:
      return reply("ExpiredTokenException");
    case kMalformedCredentials:
      return reply("IncompleteSignatureException");
    case kBadProof:
      return reply("InvalidSignatureException");
    case kNoPermission:
    case kKeyRule:
      return reply("AccessDeniedException");
    case kUnknownKey:
    case kUnknownVersion:
      return reply("NotFoundException");
    case kKeyDisabled:
      return reply("DisabledException");
    case kKeyUnusable:
      return reply("KMSInvalidStateException");
    case kBadRequest:
    case kReplyTooLarge:
    case kTooLarge:
      return reply("ValidationException");
    case kUnsupported:
      return reply("UnknownOperationException");
    case kQuota:
    case kOverBurst:
    case kQueue:
    case kMemory:
      return reply("ThrottlingException");
    case kDeadline:
    case kCancelled:
      return reply("RequestTimeoutException", 408);
    default:
      return reply("KMSInternalException", absl::IsUnavailable(status) ? 503 : 500);
  }
}

}  // namespace
}  // namespace aws

const HttpDoor kAwsDoor = {"application/x-amz-json-1.1", aws::kBodyBytes, true, aws::Route,
                           aws::ReadCredentials,         aws::Refusal};

}  // namespace sigmill::server
