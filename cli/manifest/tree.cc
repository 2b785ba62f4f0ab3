#include "cli/manifest/tree.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <memory>
#include <thread>

#include "base/descriptor.h"
#include "base/hasher.h"
#include "base/resources.h"
#include "base/status.h"
#include "base/thread_name.h"
#include "cli/files/accounting.h"
#include "cli/files/file_stamp.h"

namespace sigmill::cli {
namespace {

namespace fs = std::filesystem;

class TreeWalker {
 public:
  TreeWalker(Tree& tree, const Tree::Options& options, fs::path real_top)
      : tree_(tree), options_(options), real_top_(std::move(real_top)) {
    for (const fs::path file : options.own) {
      std::error_code ignored;
      const fs::path whole = fs::absolute(file, ignored);
      const fs::path real = fs::weakly_canonical(whole.parent_path(), ignored) / whole.filename();
      fs::path way = real.lexically_relative(real_top_);
      // A link from outside may lead to it. One in the tree must not hide its target.
      if (way.string().starts_with("../"))
        way = fs::weakly_canonical(real, ignored).lexically_relative(real_top_);
      tree_.own.push_back(way);
    }
  }

  void Walk() {
    while (!pending_.empty()) {
      const Directory directory = std::move(pending_.back());
      pending_.pop_back();
      Enter(directory);
    }
  }

 private:
  struct Directory {
    std::string prefix;
    bool excluded;
  };

  void Enter(const Directory& directory) {
    const std::string shown = tree_.Shown(directory.prefix);
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(shown.c_str()), closedir);
    while (listing != nullptr) {
      errno = 0;
      const dirent* const child = readdir(listing.get());  // NOLINT(concurrency-mt-unsafe)
      if (child == nullptr) break;
      const std::string_view name = child->d_name;
      if (name != "." && name != "..")
        Add(directory.prefix + child->d_name, child->d_type, directory.excluded);
    }
    if (errno != 0) tree_.files.push_back({directory.prefix, {}, FileError("read", shown)});
  }

  void Add(std::string path, unsigned type, bool excluded) {
    if (std::ranges::count(tree_.own, path) != 0) return;
    excluded =
        excluded || (!options_.excluded.empty() && Excludes(options_.excluded, tree_.Shown(path),
                                                            fs::path(tree_.prefix).parent_path()));
    if (excluded && !(options_.listed && (options_.listed(path) || options_.listed(path + "/")))) {
      ++tree_.excluded;
      return;
    }
    if (type == DT_REG) return tree_.files.push_back({std::move(path)});
    std::error_code ignored;
    const fs::directory_entry child(tree_.Shown(path), ignored);
    const bool link = child.is_symlink(ignored);
    if (!link && child.is_directory(ignored)) {
      if (options_.kinds) tree_.files.push_back({.path = path, .kind = {"directory"}});
      return pending_.push_back({path + "/", excluded});
    }
    if (link && options_.kinds) {
      std::error_code error;
      std::string target = fs::read_symlink(child, error);
      const absl::Status fault =
          error ? absl::NotFoundError("cannot read " + tree_.Shown(path) + ": " + error.message())
                : absl::OkStatus();
      return tree_.files.push_back(
          {.path = std::move(path), .fault = fault, .kind = {"link", std::move(target)}});
    }
    absl::Status fault = CheckKind(child);
    if (link) fault.Update(CheckLink(tree_.Shown(path)));
    tree_.files.push_back({std::move(path), {}, std::move(fault), link});
  }

  [[nodiscard]] absl::Status CheckLink(const std::string& link) const {
    std::error_code error;
    const fs::path way = fs::canonical(link, error).lexically_relative(real_top_);
    if (error) return Unaccounted(link, "is a link that leads nowhere");
    if (*way.begin() == "..") return Unaccounted(link, "is a link that leaves the tree");
    if (std::ranges::count(tree_.own, way.string()) != 0)
      return Unaccounted(link, "is a link to the manifest or its signature");
    return absl::OkStatus();
  }

  Tree& tree_;
  const Tree::Options& options_;
  const fs::path real_top_;
  std::vector<Directory> pending_ = {{"", false}};
};

absl::Status HashFile(const std::string& path, Tree::File& file, Hasher& hasher,
                      MutableBytes buffer) {
  // Should it have become a pipe or a link since the walk, it neither blocks nor leads away.
  const Descriptor input(
      open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | (file.link ? 0 : O_NOFOLLOW)));
  if (!input) return FileError("read", path);
  const FileStamp stamp(input);
  if (stamp.mode() == 0) return absl::InvalidArgumentError(path + " is not a file");
  // Which of the three may run it depends on the umask of whoever has unpacked it.
  for (const auto& [bits, word] :
       {std::pair<mode_t, const char*>{S_IXUSR | S_IXGRP | S_IXOTH, "executable"},
        {S_ISUID, "setuid"},
        {S_ISGID, "setgid"}}) {
    if ((stamp.mode() & bits) != 0)
      file.kind.words.append(file.kind.words.empty() ? "" : ",").append(word);
  }
  hasher.Restart();
  while (const ssize_t got = input.Read(buffer.data(), buffer.size())) {
    if (got < 0) return FileError("read", path);
    hasher.Update(buffer.first(got));
  }
  SIGMILL_RETURN_IF_ERROR(stamp.CheckUnchanged(input, path));
  return hasher.Finish(file.digest.data());
}

}  // namespace

absl::StatusOr<Tree> Tree::Walk(const std::string& top, const Options& options) {
  std::error_code error;
  fs::path real_top = fs::canonical(top, error);
  if (error) return absl::NotFoundError("cannot read " + top + ": " + error.message());
  Tree tree = {.prefix = fs::path(top) / "", .files = {}};
  TreeWalker(tree, options, std::move(real_top)).Walk();
  std::ranges::sort(tree.files, {}, &File::path);
  return tree;
}

void Tree::Hash() {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    Hasher hasher(*PreHashNamed("SHA2-512"));
    std::vector<uint8_t> buffer(size_t{256} << 10);
    for (size_t i = next++; i < files.size(); i = next++) {
      File& file = files[i];
      if (file.wanted && file.kind.is_file() && file.fault.ok())
        file.fault = HashFile(Shown(file.path), file, hasher, buffer);
    }
  };
  std::vector<std::jthread> helpers(std::min(UsableCores() - 1, files.size()));
  for (std::jthread& helper : helpers)
    helper = std::jthread([&] {
      NameThisThread("hash");
      work();
    });
  work();
}

}  // namespace sigmill::cli
