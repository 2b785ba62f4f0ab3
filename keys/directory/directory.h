// Reading the key directory.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/openssl.h"
#include "keys/directory/version_files.h"
#include "keys/formats/public_key.h"

namespace sigmill::keys {

struct KeyVersion {
  [[nodiscard]] bool signs() const { return !disabled && !marks.staged && !marks.retired; }

  std::string name;
  uint32_t version = 0;
  Marks marks;            // its own
  bool disabled = false;  // by those, or by the whole key's
  bool encrypted = false;
  bool exposed = false;                 // every user may read its file
  std::shared_ptr<const KeyPair> pair;  // null if it is destroyed, or its file was tolerated
  std::shared_ptr<const PublicKey> public_key;  // null, with the kid, only if it was tolerated
  std::string kid = {};
  Sha256Digest file_hash = {};
  std::optional<absl::Time> created = {};        // if it is on record
  std::string object_id = {};                    // if PKCS#11 has made it
  absl::StatusOr<std::string> certificate = "";  // in DER, or empty; a fault does not stop the key
};

// A version that neither signs nor verifies, since its file is no longer there. Its number stays
// taken. One that was retired before it was destroyed still verifies, and so is not gone.
struct GoneVersion {
  [[nodiscard]] const char* state() const { return marks.destroyed ? "destroyed" : "missing"; }

  Marks marks;
  std::shared_ptr<const PublicKey> public_key = {};  // if it is known
};

struct Key {
  // The highest version that is not staged, even if it is disabled or gone: an older one may have
  // been replaced for a reason, so it never takes over by itself. 0 if all are staged.
  [[nodiscard]] uint32_t current_number() const;
  [[nodiscard]] const KeyVersion* current() const;  // null if there is none, or it is gone
  [[nodiscard]] uint32_t latest_number() const;
  [[nodiscard]] std::set<uint32_t> numbers() const;  // with those that are gone
  [[nodiscard]] size_t size() const { return versions.size() + gone.size(); }

  // The versions that are not disabled, oldest first.
  [[nodiscard]] std::vector<uint32_t> enabled() const;
  [[nodiscard]] PublicKeys public_keys() const;  // of those

  [[nodiscard]] std::string first_object_id() const {
    return versions.contains(1) ? versions.at(1).object_id : "";
  }

  // "current", "enabled", "staged", "retired" or "disabled".
  [[nodiscard]] const char* StateOf(const KeyVersion& version) const;

  Marks marks;                              // of the key as a whole
  std::map<uint32_t, KeyVersion> versions;  // empty if all are gone
  std::map<uint32_t, GoneVersion> gone;
};

// What a version is wanted for. Each is allowed in fewer states than the one before.
enum class Use : uint8_t { kInspect, kVerify, kSign };

// What a key directory held when it was read.
class KeyDirectory {
 public:
  // Which files are no error, but are left without their pair.
  enum class Tolerate : uint8_t { kNone, kLocked, kAll };

  struct Options {
    Passphrase passphrase = {};
    std::string only = {};  // a key's name, or empty for all
    Tolerate tolerate = Tolerate::kNone;

    // Its pairs are kept where their files are the same, and its versions are not forgotten.
    const KeyDirectory* previous = nullptr;
    bool encrypted_only = false;
    std::stop_token stop = {};
  };

  // A file that cannot be used is an error.
  static absl::StatusOr<KeyDirectory> Load(const std::filesystem::path& directory,
                                           const Options& options);

  // Disables and retires what has been marked so since. It is quick, and works when Load would
  // not. Returns whether anything has changed.
  bool ApplyRevocations(const std::filesystem::path& directory);

  [[nodiscard]] absl::StatusOr<const Key*> Find(const std::string& name) const;

  // Version 0 is the current one. One that is in no state for the use is FAILED_PRECONDITION.
  [[nodiscard]] absl::StatusOr<const KeyVersion*> Find(const std::string& name, uint32_t version,
                                                       Use use) const;

  // Takes over that key as `other` has it, or lacks it.
  void Adopt(const std::string& name, const KeyDirectory& other);

  [[nodiscard]] const std::map<std::string, Key>& keys() const { return keys_; }
  [[nodiscard]] std::map<std::string, Key>& keys() { return keys_; }

 private:
  void Remember(const KeyDirectory& previous);

  std::map<std::string, Key> keys_;
};

}  // namespace sigmill::keys
