#include "server/audit/key_memory.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/files.h"
#include "keys/formats/time.h"

namespace sigmill::server {
namespace {

using Json = nlohmann::ordered_json;
using keys::kAllVersions;
using keys::Marks;

constexpr size_t kMaxFileBytes = size_t{256} << 20;
constexpr size_t kMostFaultsNamed = 20;
constexpr std::pair<const char*, bool Marks::*> kFlags[] = {{"staged", &Marks::staged},
                                                            {"disabled", &Marks::disabled},
                                                            {"retired", &Marks::retired},
                                                            {"destroyed", &Marks::destroyed}};

bool StillDisabled(const Marks& known, const Marks& now) {
  return known.disabled && now.enabled_at <= known.enabled_at;
}

void Advance(Marks& known, const Marks& now) {
  known = {.staged = known.staged && now.staged,
           .disabled = now.disabled || StillDisabled(known, now),
           .retired = known.retired || now.retired,
           .destroyed = known.destroyed || now.destroyed,
           .enabled_at = std::max(known.enabled_at, now.enabled_at)};
}

constexpr char kRevived[] =
    "was disabled (run `key disable` again, or `key enable` if that is meant)";

// Holds the version back, and says why. Null if it has not gone back.
const char* Hold(const std::string& kid, const Marks& known, keys::KeyVersion& version) {
  const Marks now = version.marks;
  version.marks.retired |= known.retired;
  version.marks.staged &= known.staged;
  const char* const unusable = !kid.empty() && kid != version.kid
                                   ? "was another key pair (put that one back)"
                               : known.destroyed && !now.destroyed
                                   ? "was destroyed (run `key disable` and `key destroy` again)"
                               : StillDisabled(known, now) && !now.disabled ? kRevived
                                                                            : nullptr;
  version.disabled |= unusable != nullptr;
  if (unusable != nullptr) return unusable;
  if (known.retired && !now.retired) return "was retired (run `key retire` again)";
  return now.staged && !known.staged ? "was activated (run `key rotate --activate` again)"
                                     : nullptr;
}

}  // namespace

absl::StatusOr<KeyMemory> KeyMemory::Read(std::string file) {
  KeyMemory memory;
  const absl::StatusOr<SecretBytes> contents = keys::ReadSmallFile(file, kMaxFileBytes);
  memory.file_ = std::move(file);
  if (absl::IsNotFound(contents.status())) return memory;
  SIGMILL_RETURN_IF_ERROR(contents.status());
  const std::vector<std::string> lines =
      absl::StrSplit(std::string(WithoutBom(AsText(*contents))), '\n');
  for (size_t i = 0; i < lines.size(); ++i) {
    if (Trimmed(lines[i]).empty()) continue;
    try {
      const Json json = Json::parse(lines[i]);
      Key& key = memory.keys_[json.at("key")];
      Version& version = key.versions[json.at("key_version")];
      key.removed = json.value("removed", false);
      version.kid = json.value("kid", "");
      for (const auto& [name, flag] : kFlags) version.marks.*flag = json.value(name, false);
      version.marks.enabled_at =
          keys::TimeFromText(json.value("enabled_at", "")).value_or(absl::UnixEpoch());
    } catch (const Json::exception&) {
      return absl::FailedPreconditionError(
          absl::StrCat(memory.file_, ", line ", i + 1,
                       ": the record of the keys' states is damaged; check them with `key list`, "
                       "and remove it"));
    }
  }
  return memory;
}

std::string KeyMemory::Text() const {
  std::string text;
  for (const auto& [name, key] : keys_) {
    for (const auto& [number, version] : key.versions) {
      Json json = {{"key", name}, {"key_version", number}};
      if (!version.kid.empty()) json["kid"] = version.kid;
      for (const auto& [member, flag] : kFlags) {
        if (version.marks.*flag) json[member] = true;
      }
      if (version.marks.enabled_at != absl::UnixEpoch()) {
        json["enabled_at"] = keys::ExactTimeText(version.marks.enabled_at);
      }
      if (key.removed) json["removed"] = true;
      text += json.dump() + "\n";
    }
  }
  return text;
}

void KeyMemory::Reconcile(const std::string& name, Key& known, keys::Key& key, bool running,
                          std::vector<std::string>& faults) {
  const auto fault = [&](uint32_t number, const std::string& what) {
    faults.push_back(absl::StrCat(keys::VersionName(name, number), " ", what));
  };
  const auto has_kid = [](const auto& each) { return !each.second.kid.empty(); };
  const auto is_shared = [&](const auto& each) {
    return key.versions.contains(each.first) && key.versions.at(each.first).kid == each.second.kid;
  };
  // A key that was removed has left its name to another.
  if ((std::exchange(known.removed, false) || running) && !key.versions.empty() &&
      std::ranges::any_of(known.versions, has_kid) &&
      std::ranges::none_of(known.versions, is_shared) && key.versions.begin()->first == 1) {
    known = {};
  }

  Marks& whole = known.versions[kAllVersions].marks;
  if (StillDisabled(whole, key.marks) && !key.marks.disabled) fault(kAllVersions, kRevived);
  Advance(whole, key.marks);
  if (const uint32_t latest = known.versions.rbegin()->first; latest > key.latest_number()) {
    fault(latest,
          "is gone, so its number would be used again (restore a newer backup, or else create the "
          "empty file " +
              keys::FileName(name, latest, keys::kMadeMark) + ")");
  }
  for (auto& [number, version] : key.versions) {
    Version& was =
        known.versions.try_emplace(number, Version{version.kid, version.marks}).first->second;
    if (const char* const why = Hold(was.kid, was.marks, version)) fault(number, why);
    version.disabled |= whole.disabled;
    if (was.kid.empty() && !was.marks.destroyed) was.kid = version.kid;
    if (was.kid == version.kid) Advance(was.marks, version.marks);
  }
  for (auto& [number, gone] : key.gone) {
    Marks& was = known.versions.try_emplace(number, Version{"", gone.marks}).first->second.marks;
    Advance(was, gone.marks);
    gone.marks.staged = was.staged;  // or an older version would take over
  }
}

absl::Status KeyMemory::Reconcile(keys::KeyDirectory& keys, bool running) {
  std::vector<std::string> faults;
  for (auto& [name, key] : keys.keys()) Reconcile(name, keys_[name], key, running, faults);
  for (auto& [name, known] : keys_) {
    if (known.removed || keys.keys().contains(name)) continue;
    known.removed = running;
    if (!running) faults.push_back("key " + Quoted(name) + " is gone (restore a newer backup)");
  }
  if (faults.empty()) return absl::OkStatus();
  if (faults.size() > kMostFaultsNamed) {
    faults[kMostFaultsNamed] = absl::StrCat("and ", faults.size() - kMostFaultsNamed, " more");
    faults.resize(kMostFaultsNamed + 1);
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "the key directory has gone back: ", absl::StrJoin(faults, "; "),
      ". To accept a key as it now is, stop the server and remove its lines from ", file_));
}

}  // namespace sigmill::server
