#include "server/config/warnings.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "keys/directory/layout.h"
#include "keys/files.h"

namespace sigmill::server {
namespace {

using Warnings = std::set<std::string>;

// Such as "a.v1.pem and 9999 more".
std::string Some(const std::vector<std::string>& files) {
  return files.size() == 1 ? files[0] : absl::StrCat(files[0], " and ", files.size() - 1, " more");
}

std::string Exposed(const std::string& files) {
  return "world-readable: " + files + "; use chmod o-r";
}

void LookAtKeys(const keys::KeyDirectory& directory, Warnings& warnings) {
  std::vector<std::string> plain;
  std::vector<std::string> exposed;
  bool encrypted = false;
  for (const auto& [name, key] : directory.keys()) {
    for (const auto& [number, version] : key.versions) {
      const std::string file = keys::FileName(name, number, keys::kKeyFile);
      encrypted = encrypted || version.encrypted;
      if (!version.encrypted && !version.marks.destroyed) plain.push_back(file);
      if (version.exposed) exposed.push_back(file);
      if (version.certificate.ok()) continue;
      warnings.insert(absl::StrCat(version.certificate.status().message(), "; it is not served"));
    }
    for (const auto& [number, gone] : key.gone) {
      if (gone.marks.destroyed) continue;
      warnings.insert(absl::StrCat(keys::VersionName(name, number),
                                   " is missing; restore its file, or `key destroy` it"));
    }
  }
  if (encrypted && !plain.empty()) {
    warnings.insert("not encrypted, though other keys are: " + Some(plain) +
                    "; require_encrypted_keys forbids this");
  }
  if (!exposed.empty()) warnings.insert(Exposed(Some(exposed)));
}

void LookAtRules(const StrayRules& stray, Warnings& warnings) {
  for (const std::string& table : stray.tables) {
    warnings.insert("there are rules for key " + Quoted(table) + ", but no such key");
  }
  for (const auto& [key, table] : stray.held_keys) {
    warnings.insert("key " + Quoted(key) + " does not sign, since the rules for " + Quoted(table) +
                    " may be meant for it");
  }
}

// Names may rightly come before their key.
void LookAtNames(const Policy& policy, const keys::KeyDirectory& directory, Warnings& warnings) {
  for (const auto& [name, caller] : policy.callers) {
    for (const std::vector<std::string>& patterns : caller.grants) {
      if (&patterns == &caller.grants[static_cast<size_t>(Permission::kManage)]) continue;
      for (const std::string& pattern : patterns) {
        const auto nearest = directory.keys().lower_bound(pattern.substr(0, pattern.find('*')));
        if (pattern == "*" ||
            (nearest != directory.keys().end() && Fits(pattern, nearest->first))) {
          continue;
        }
        warnings.insert("caller " + Quoted(name) + " has a permission on " + Quoted(pattern) +
                        ", but there is no such key");
      }
    }
  }
}

void LookAtCallers(const Policy& policy, Warnings& warnings) {
  std::set<std::string> reachable;
  for (const Credential* credential : policy.credentials()) {
    reachable.insert(credential->caller);
    if (credential->expires > absl::Now()) continue;
    warnings.insert((credential->label.starts_with("token") ? "a token" : "an access key") +
                    (" of caller " + Quoted(credential->caller)) + " expired on " +
                    absl::FormatTime("%Y-%m-%d", credential->expires, absl::UTCTimeZone()));
  }
  for (const auto& [id, key] : policy.access_keys) {
    if (key.secret.ok()) continue;
    warnings.insert(
        absl::StrCat(key.secret.status().message(), "; access key ", id, " is refused"));
  }
  for (const auto& [name, caller] : policy.callers) {
    if (!reachable.contains(name)) {
      warnings.insert("caller " + Quoted(name) + " has no tokens and no certificates");
    }
    if (std::ranges::all_of(caller.grants, &std::vector<std::string>::empty)) {
      warnings.insert("caller " + Quoted(name) + " has no permission");
    }
  }
}

}  // namespace

Warnings WarningsOf(const Config& config, const State& state) {
  Warnings warnings;
  LookAtKeys(*state.keys, warnings);
  LookAtRules(state.stray_rules, warnings);
  LookAtNames(*state.policy, *state.keys, warnings);
  LookAtCallers(*state.policy, warnings);
  if (state.authorities != nullptr && state.authorities->expiry() <= absl::Now()) {
    warnings.insert("every authority in " + config.tls.client_ca + " has expired");
  }
  return warnings;
}

Warnings WarningsOfFiles(const Config& config) {
  Warnings warnings;
  std::vector<std::string> secrets = {config.passphrase.file, config.tls.private_key};
  for (const auto& [id, key] : config.policy.access_keys) secrets.push_back(key.secret_file);
  for (const std::string& file : secrets) {
    if (keys::IsWorldReadable(file)) warnings.insert(Exposed(file));
  }
  return warnings;
}

}  // namespace sigmill::server
