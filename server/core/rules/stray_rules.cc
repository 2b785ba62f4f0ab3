#include "server/core/rules/stray_rules.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/text.h"

namespace sigmill::server {
namespace {

// Case and punctuation aside, by one slip of the fingers, or by two in a longer name.
bool NearlySpells(std::string table, std::string key) {
  for (std::string* name : {&table, &key}) {
    absl::AsciiStrToLower(name);
    std::erase_if(*name, std::not_fn(absl::ascii_isalnum));
  }
  const auto [shorter, longer] = std::minmax({table.size(), key.size()});
  const size_t slips = longer < 6 ? 1 : 2;
  return longer - shorter <= slips && EditDistance(table, key) <= slips;
}

}  // namespace

StrayRules StrayRules::Of(const Policy& policy, const keys::KeyDirectory& directory) {
  StrayRules stray;
  for (const auto& [table, rules] : policy.rules) {
    if (rules.planned || directory.keys().contains(table)) continue;
    stray.tables.push_back(table);
    for (const auto& [name, key] : directory.keys()) {
      if (!policy.rules.contains(name) && NearlySpells(table, name)) stray.held_keys[name] = table;
    }
  }
  return stray;
}

}  // namespace sigmill::server
