// What a server has seen of its keys, by which it knows a directory that has gone back to an older
// copy. docs/backups.md gives the format of its file.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "keys/directory/directory.h"

namespace sigmill::server {

class KeyMemory {
 public:
  // A file that is absent remembers nothing.
  static absl::StatusOr<KeyMemory> Read(std::string file);

  // Returns how `keys` have gone back, with what to do. Those versions are held as they were
  // known, or else disabled. All else is taken in. Keys may be removed while a server is `running`.
  [[nodiscard]] absl::Status Reconcile(keys::KeyDirectory& keys, bool running);

  [[nodiscard]] std::string Text() const;
  [[nodiscard]] const std::string& file() const { return file_; }

 private:
  struct Version {
    std::string kid;  // empty if it is not known
    keys::Marks marks;
  };
  struct Key {
    std::map<uint32_t, Version> versions;  // with kAllVersions for the key as a whole
    bool removed = false;
  };

  static void Reconcile(const std::string& name, Key& known, keys::Key& key, bool running,
                        std::vector<std::string>& faults);

  std::string file_;
  std::map<std::string, Key> keys_;
};

}  // namespace sigmill::server
