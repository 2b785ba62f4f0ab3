// One change to one key. The command line, the server and the libraries all make theirs here.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>

#include "keys/directory/layout.h"
#include "keys/directory/lock.h"
#include "keys/directory/summary.h"

namespace sigmill::keys {

struct Change {
  enum class Kind : uint8_t { kCreate, kRotate, kStage, kActivate, kDisable, kEnable, kRetire };

  [[nodiscard]] const char* verb() const {
    constexpr std::array kVerbs = {"create",  "rotate", "stage", "activate",
                                   "disable", "enable", "retire"};
    return kVerbs[static_cast<size_t>(kind)];
  }

  // Whether it only takes rights away, so that nothing may hold it up.
  [[nodiscard]] bool revokes() const { return kind == Kind::kDisable || kind == Kind::kRetire; }

  Kind kind = Kind::kCreate;
  std::string name = {};
  uint32_t version = kAllVersions;  // to disable, enable or retire

  // Of a new version. By default that is the current one's, or ML-DSA-65 for a new key.
  std::optional<Algorithm> algorithm = {};
  std::shared_ptr<const KeyPair> imported = {};

  // A change that has been made under this id is not made again.
  std::string request_id = {};

  // For a schedule: rotate or stage only if the current version is this old, and activate only if
  // the staged one is. A version whose age is not on record counts as old.
  std::optional<absl::Duration> if_older_than = {};

  // A schedule rotates in two steps. It stages a version, and a later run activates it once it has
  // been published for this long. The default for kRotate is an hour, or if_older_than if that is
  // less. For kStage it is never.
  std::optional<absl::Duration> activate_after = {};

  // To create: a key of that name and algorithm is no error.
  bool if_absent = false;

  // To rotate: a key that is disabled as a whole is an error, since the new version could not sign.
  bool must_be_enabled = false;

  // To create: by which PKCS#11's clients will find version 1.
  std::string object_id = {};
};

struct Changed {
  bool made = false;         // now or by an earlier try; otherwise it was not due
  uint32_t version = 0;      // that it concerns
  KeySummary key = {};       // afterwards
  Change::Kind kind = {};    // which for a schedule is the step that it has taken
  std::string warning = {};  // of what is left for the next change to do
};

struct ChangeOptions {
  Passphrase passphrase = {};
  bool encrypted_only = false;  // a plain key among encrypted ones is refused in any case
  bool create_directory = false;
  Timeout timeout = std::nullopt;
};

// When it succeeds, the change is on the disk. When it fails, nothing has changed, or else the
// error says how the key now stands. To disable, enable and retire take no passphrase.
absl::StatusOr<Changed> Apply(Change change, const std::filesystem::path& directory,
                              const ChangeOptions& options);

}  // namespace sigmill::keys
