#include "server/core/state_events.h"

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "keys/directory/summary.h"
#include "keys/formats/time.h"
#include "server/audit/record.h"

namespace sigmill::server {
namespace {

using Description = nlohmann::ordered_json;

// From the members that say what a thing is to its description.
using Descriptions = std::map<std::string, Description>;

void AddChanges(const char* event, Descriptions before, Descriptions after,
                std::vector<std::string>& lines) {
  const auto text = [](const Description& value) {
    return value.dump(-1, ' ', true, Description::error_handler_t::replace);
  };
  for (const auto& [what, was] : before) after.try_emplace(what, nullptr);
  for (const auto& [what, now] : after) {
    if (before[what] == now) continue;
    std::string members =
        absl::StrCat(what, R"(,"was":)", text(before[what]), R"(,"now":)", text(now));
    // Programs that were written before there were such lines expect a call's members in each.
    if (!what.starts_with(R"("key":)")) members += R"(,"key":null)";
    if (std::string_view(event) != "key") members += R"(,"key_version":0)";
    members += R"(,"method":null,"caller":null,"peer":null,"count":0,"failed":0,"outcome":null)";
    lines.push_back(EventLine(event, members));
  }
}

Descriptions CallersOf(const Policy& policy) {
  const auto what = [](const std::string& name) { return R"("name":)" + JsonString(name); };
  Descriptions callers;
  for (const auto& [name, caller] : policy.callers) {
    Description& json = callers[what(name)] = {{"credentials", Description::object()}};
    for (size_t i = 0; i < kPermissionNames.size(); ++i) {
      if (!caller.grants[i].empty()) json[kPermissionNames[i]] = caller.grants[i];
    }
    if (!caller.quota) continue;
    json["signatures_per_second"] = caller.quota->per_second;
    json["burst"] = caller.quota->burst;
  }
  for (const Credential* credential : policy.credentials()) {
    const bool lasts = credential->expires == absl::InfiniteFuture();
    callers[what(credential->caller)]["credentials"][credential->label] =
        lasts ? Description() : Description(keys::TimeText(credential->expires));
  }
  return callers;
}

Descriptions RulesOfKeys(const Policy& policy) {
  Descriptions all;
  for (const auto& [name, rules] : policy.rules) {
    Description& json =
        all[R"("key":)" + JsonString(name)] = {{"deterministic", rules.deterministic},
                                               {"short_prehash", rules.short_prehash},
                                               {"jwks", rules.jwks},
                                               {"external_mu", rules.external_mu}};
    if (rules.jwt_issuer) json["jwt_issuer"] = *rules.jwt_issuer;
    if (rules.jwt_lifetime)
      json["jwt_lifetime_seconds"] = absl::ToInt64Seconds(*rules.jwt_lifetime);
    if (rules.context) json["context"] = *rules.context;
    if (rules.mode) json["mode"] = rules.mode == Message::Kind::kPure ? "pure" : "prehash";
  }
  return all;
}

// There may be many keys.
std::set<std::string> KeysThatMayDiffer(const keys::KeyDirectory& a, const keys::KeyDirectory& b) {
  const auto same = [](const auto& x, const auto& y) {
    const auto marks = [](const keys::KeyVersion& v) {
      return std::tie(v.version, v.pair, v.kid, v.marks, v.disabled);
    };
    return marks(x.second) == marks(y.second);
  };
  std::set<std::string> names;
  for (const auto& [one, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    for (const auto& [name, key] : one->keys()) {
      const auto twin = other->keys().find(name);
      if (twin == other->keys().end() || !key.gone.empty() ||
          !std::ranges::equal(key.versions, twin->second.versions, same)) {
        names.insert(name);
      }
    }
  }
  return names;
}

Descriptions VersionsOf(const keys::KeyDirectory& directory, const std::set<std::string>& names) {
  Descriptions versions;
  for (const std::string& name : names) {
    for (const auto& version :
         keys::KeySummary::Of(directory, name).value_or(keys::KeySummary()).versions) {
      Description& json = versions[absl::StrCat(R"("key":)", JsonString(name), R"(,"key_version":)",
                                                version.number)];
      json["state"] = version.state;
      if (!version.algorithm) continue;
      json["algorithm"] = Name(*version.algorithm);
      json["kid"] = version.kid;
      json["encrypted"] = version.encrypted;
      if (version.destroyed) json["destroyed"] = true;
    }
  }
  return versions;
}

Descriptions MonitorsOf(const Policy& policy) {
  if (!policy.monitors) return {};
  std::vector<std::string> labels;
  for (const auto& [hash, token] : *policy.monitors) labels.push_back(token.label);
  return {{R"("name":"tokens")", labels}};
}

Descriptions AuthoritiesOf(const State& state) {
  if (state.authorities == nullptr) return {};
  return {{R"("name":"client_ca")", state.authorities->fingerprints()}};
}

}  // namespace

std::vector<std::string> EventsBetween(const State& before, const State& after) {
  std::vector<std::string> lines;
  if (before.policy != after.policy) {
    AddChanges("caller", CallersOf(*before.policy), CallersOf(*after.policy), lines);
    AddChanges("monitoring", MonitorsOf(*before.policy), MonitorsOf(*after.policy), lines);
    AddChanges("key_rules", RulesOfKeys(*before.policy), RulesOfKeys(*after.policy), lines);
  }
  if (before.keys != after.keys) {
    const std::set<std::string> names = KeysThatMayDiffer(*before.keys, *after.keys);
    AddChanges("key", VersionsOf(*before.keys, names), VersionsOf(*after.keys, names), lines);
  }
  AddChanges("authorities", AuthoritiesOf(before), AuthoritiesOf(after), lines);
  return lines;
}

}  // namespace sigmill::server
