// The key directory. docs/keys.md describes its format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "mldsa/key.h"

namespace sigmill::keys {

struct KeyVersion {
  std::string name;
  uint32_t version;
  std::shared_ptr<const KeyPair> pair;
};

// What a key directory held when it was read.
class KeyDirectory {
 public:
  using Versions = std::map<uint32_t, KeyVersion>;

  // Reads every key, or only the one that is named. A file that cannot be used is an error.
  static absl::StatusOr<KeyDirectory> Load(const std::filesystem::path& directory,
                                           const std::string& only = {});

  // Stores version 1 of a new key, and makes the directory if there is none.
  static absl::Status Add(const std::filesystem::path& directory, const std::string& name,
                          const KeyPair& pair);

  // Version 0 is the current one.
  [[nodiscard]] absl::StatusOr<const KeyVersion*> Find(const std::string& name,
                                                       uint32_t version) const;

  [[nodiscard]] const std::map<std::string, Versions>& keys() const { return keys_; }

 private:
  std::map<std::string, Versions> keys_;
};

}  // namespace sigmill::keys
