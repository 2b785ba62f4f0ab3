// Rules for a key that does not exist. If the name is misspelt, the key that was meant has none.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "keys/directory/directory.h"
#include "server/core/rules/policy.h"

namespace sigmill::server {

struct StrayRules {
  static StrayRules Of(const Policy& policy, const keys::KeyDirectory& directory);

  std::vector<std::string> tables;  // but for those that are planned

  // From each key that has no rules to such a table that nearly spells it. These keys do not sign.
  std::map<std::string, std::string> held_keys;
};

}  // namespace sigmill::server
