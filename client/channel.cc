#include "client/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <netdb.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/retry.h"
#include "base/status.h"
#include "keys/formats/certificates.h"

namespace sigmill::client {
namespace {

constexpr std::string_view kDns = "dns:///";
constexpr char kRoundRobin[] = R"({"loadBalancingConfig": [{"round_robin": {}}],
                                   "healthCheckConfig": {"serviceName": "sigmill.v1.Signer"}})";

// gRPC takes a list only of numbers of one family, so names are looked up here, and IPv4 addresses
// are mapped into IPv6. It maps them back before it connects.
absl::StatusOr<std::string> ListTarget(const std::vector<Address>& addresses) {
  std::set<std::string> numbers;
  for (const Address& address : addresses) {
    if (address.IsUnix()) return absl::InvalidArgumentError("a list may hold only HOST:PORT");
    SIGMILL_ASSIGN_OR_RETURN(const Address::Resolved found, address.Resolve());
    for (const addrinfo* next = found.get(); next != nullptr; next = next->ai_next) {
      std::array<char, NI_MAXHOST> host{};
      getnameinfo(next->ai_addr, next->ai_addrlen, host.data(), host.size(), nullptr, 0,
                  NI_NUMERICHOST);
      numbers.insert(absl::StrCat(next->ai_family == AF_INET ? "[::ffff:" : "[", host.data(),
                                  "]:", address.port));
    }
  }
  return "ipv6:" + absl::StrJoin(numbers, ",");
}

absl::Status CheckCredentials(const Options& options, bool in_the_clear) {
  if (options.certificate.empty() != options.private_key.empty()) {
    return absl::InvalidArgumentError("a client certificate and its private key go together");
  }
  if (!options.ca.empty() && keys::ParseChain(AsBytes(options.ca)) == nullptr) {
    return absl::InvalidArgumentError("the TLS authority must be whole certificates, in PEM");
  }
  if (!options.certificate.empty()) {
    const keys::Chain chain = keys::ParseChain(AsBytes(options.certificate));
    if (chain == nullptr) {
      return absl::InvalidArgumentError("the client's certificate must be whole, and in PEM");
    }
    SIGMILL_RETURN_IF_ERROR(keys::CheckTlsIdentity(chain.get(), AsBytes(options.private_key),
                                                   "the TLS key", "the client's certificate"));
  }
  if (!std::ranges::all_of(options.token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("the token has a space, or a character that is not ASCII");
  }
  if (options.token.empty() || !in_the_clear || options.allow_insecure) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the token would leave this machine without TLS; give --tls, or else --allow-insecure");
}

}  // namespace

absl::StatusOr<std::vector<Address>> AddressesOf(const Options& options) {
  const bool by_dns = options.address.starts_with(kDns);
  std::vector<Address> addresses;
  const std::string list = options.address.substr(by_dns ? kDns.size() : 0);
  for (const absl::string_view text : absl::StrSplit(list, ',')) {
    SIGMILL_ASSIGN_OR_RETURN(addresses.emplace_back(),
                             Address::Parse(std::string(absl::StripAsciiWhitespace(text))));
  }
  return addresses;
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> NewChannel(const Options& options) {
  SIGMILL_ASSIGN_OR_RETURN(const std::vector<Address> addresses, AddressesOf(options));
  const bool by_dns = options.address.starts_with(kDns);
  const bool local = std::ranges::all_of(addresses, &Address::IsLocal);
  const bool tls = options.uses_tls();
  SIGMILL_RETURN_IF_ERROR(CheckCredentials(options, !tls && !local));

  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A replica that has frozen keeps its connections. One that is silent for 4 s is pinged, and
  // after 6 s more its calls fail, and are tried elsewhere.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 4000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 6000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 6000);  // which newer gRPC goes by
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  if (local || addresses.size() > 1) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Behind a proxy, one replica's health would pass for that of all, so one address has no checks.
  if (by_dns || addresses.size() > 1) arguments.SetServiceConfigJSON(kRoundRobin);

  std::string target = addresses[0].ToString();
  std::string name = options.server_name;
  if (addresses.size() > 1) {
    if (name.empty()) name = addresses[0].host;  // a TLS server name has no port
    SIGMILL_ASSIGN_OR_RETURN(target, ListTarget(addresses));
  } else if (!addresses[0].IsUnix()) {
    target.insert(0, kDns);
  }
  if (!name.empty()) arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, name);
  if (!tls) return grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments);
  if (!name.empty()) arguments.SetSslTargetNameOverride(name);
  return grpc::CreateCustomChannel(
      target, grpc::SslCredentials({options.ca, options.private_key, options.certificate}),
      arguments);
}

void Authorize(const Options& options, grpc::ClientContext& context) {
  if (!options.token.empty()) context.AddMetadata("authorization", "Bearer " + options.token);
}

absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context) {
  if (status.ok()) return absl::OkStatus();
  absl::Status result(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  const auto& trailers = context.GetServerTrailingMetadata();
  for (const char* hint : kHints) {
    if (const auto found = trailers.find(hint); found != trailers.end()) {
      result.SetPayload(hint,
                        absl::Cord(absl::string_view(found->second.data(), found->second.size())));
    }
  }
  return result;
}

}  // namespace sigmill::client
