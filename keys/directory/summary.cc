#include "keys/directory/summary.h"

#include "base/status.h"

namespace sigmill::keys {

absl::StatusOr<KeySummary> KeySummary::Of(const KeyDirectory& directory, const std::string& name) {
  SIGMILL_ASSIGN_OR_RETURN(const Key* const key, directory.Find(name));
  const absl::Status signs = directory.Find(name, 0, Use::kSign).status();
  KeySummary summary = {name, signs.ok() ? absl::StatusOr<uint32_t>(key->current_number()) : signs};
  for (const uint32_t number : key->numbers()) {
    if (const auto gone = key->gone.find(number); gone != key->gone.end()) {
      summary.versions.push_back({.number = number,
                                  .state = gone->second.state(),
                                  .destroyed = gone->second.marks.destroyed});
      continue;
    }
    const KeyVersion& version = key->versions.at(number);
    Version& described =
        summary.versions.emplace_back(number, key->StateOf(version), version.encrypted);
    described.created = version.created;
    described.destroyed = version.marks.destroyed;
  }
  summary.AddPairsFrom(directory);
  return summary;
}

void KeySummary::AddPairsFrom(const KeyDirectory& opened) {
  for (Version& described : versions) {
    const KeyVersion* const version =
        opened.Find(name, described.number, Use::kInspect).value_or(nullptr);
    if (described.algorithm || version == nullptr || version->public_key == nullptr) continue;
    described.algorithm = version->public_key->algorithm;
    described.kid = version->kid;
  }
}

absl::StatusOr<std::vector<KeySummary>> KeySummary::OfAll(const KeyDirectory& directory,
                                                          const std::string& only) {
  if (!only.empty()) SIGMILL_RETURN_IF_ERROR(directory.Find(only).status());
  std::vector<KeySummary> all;
  for (const auto& [name, key] : directory.keys()) {
    if (only.empty() || name == only) all.push_back(*Of(directory, name));
  }
  return all;
}

}  // namespace sigmill::keys
