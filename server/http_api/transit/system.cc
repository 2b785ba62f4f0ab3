// What Vault's clients ask before they sign: about their token, and about the server's health.
#include <nlohmann/json.hpp>

#include "absl/time/clock.h"
#include "keys/formats/time.h"
#include "server/http_api/transit/handlers.h"

namespace sigmill::server::transit {
namespace {

// Clients choose what to ask by it. This is the first of Vault's that has ML-DSA.
constexpr char kVersion[] = "1.19.0+sigmill";

// To Vault's clients, a server that cannot sign is a sealed one.
Data StateOf(bool serving) {
  return {{"initialized", true},
          {"sealed", !serving},
          {"version", kVersion},
          {"cluster_name", "sigmill"}};
}

}  // namespace

// `vault login` stores the id that comes back.
Handled LookUpToken(Call& call, const HttpRequest& request) {
  const Credential& credential = call.access().credential();
  const bool expires = credential.expires != absl::InfiniteFuture();
  const Data data = {
      {"id", request.Header("x-vault-token")},
      {"accessor", credential.label},
      {"display_name", call.access().caller().name},
      {"policies", {"default"}},
      {"type", "service"},
      {"orphan", true},
      {"renewable", false},
      {"num_uses", 0},
      {"ttl",
       expires ? std::max<int64_t>(absl::ToInt64Seconds(credential.expires - absl::Now()), 1) : 0},
      {"expire_time", expires ? Data(keys::TimeText(credential.expires)) : Data()}};
  return [data] { return WithData(data); };
}

ApiReply Health(bool serving) {
  Data state = StateOf(serving);
  state.update({{"standby", false},
                {"performance_standby", false},
                {"server_time_utc", absl::ToUnixSeconds(absl::Now())}});
  return {serving ? 200U : 503U, state.dump()};
}

ApiReply SealStatus(bool serving) {
  Data state = StateOf(serving);
  state.update({{"type", "static"}, {"t", 1}, {"n", 1}, {"progress", 0}});
  return {200, state.dump()};
}

ApiReply Leader(bool /*serving*/) {
  return {200, R"({"ha_enabled":false,"is_self":false,"leader_address":""})"};
}

}  // namespace sigmill::server::transit
