// All that lies below a directory, for a manifest. Only what the walk has found is ever opened.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/manifest/listing.h"

namespace sigmill::cli {

struct Tree {
  struct Options {
    std::vector<std::string> excluded;  // patterns
    std::vector<std::string> own;       // files that are passed over, if they lie in the tree

    // What a manifest lists is never excluded. It is asked for a directory with a slash at the end.
    std::function<bool(const std::string& path)> listed = {};

    // Without, there are only files, and a link to one in the tree counts as that file.
    bool kinds = true;
  };

  struct File {
    std::string path;  // from the top
    Sha512 digest = {};
    absl::Status fault = {};  // INVALID_ARGUMENT unless something cannot be read
    bool link = false;        // which is followed
    bool wanted = true;
    Kind kind = {};  // a file's is known once it has been hashed
  };

  static absl::StatusOr<Tree> Walk(const std::string& top, const Options& options);

  // Sets the digest or the fault of each wanted file, on all cores.
  void Hash();

  [[nodiscard]] std::string Shown(const std::string& path) const { return prefix + path; }

  std::string prefix;       // the top, and a slash
  std::vector<File> files;  // by path
  size_t excluded = 0;
  std::vector<std::string> own = {};  // as paths from the top
};

}  // namespace sigmill::cli
