#include "cli/files/file_walk.h"

#include <algorithm>
#include <set>

#include "cli/files/output_file.h"

namespace sigmill::cli {
namespace {

namespace fs = std::filesystem;

bool IsDirectory(const fs::path& path) {
  std::error_code ignored;
  return path != "-" && fs::is_directory(path, ignored);
}

fs::path RootOf(const std::vector<std::string>& operands) {
  return operands.size() == 1 && IsDirectory(operands[0]) ? operands[0] : ".";
}

// The way down from `top` to `path`, or nothing if it does not lie there.
std::optional<fs::path> Below(const fs::path& top, const fs::path& path) {
  const auto whole = [](const fs::path& p) { return fs::absolute(p).lexically_normal(); };
  fs::path way = whole(path).lexically_relative(whole(top));
  if (way.empty() || *way.begin() == "..") return std::nullopt;
  return way;
}

}  // namespace

absl::Status FileWalk::Options::Check(const std::vector<std::string>& operands) const {
  if (signature_directory.empty()) return absl::OkStatus();
  for (const std::string& operand : operands) {
    if (operand == "-" || !Below(RootOf(operands), operand)) {
      return absl::InvalidArgumentError(
          "--signature-dir takes one directory, or paths below the current one, and not " +
          operand);
    }
    if (IsDirectory(operand) && Below(signature_directory, operand)) {
      return absl::InvalidArgumentError("--signature-dir must not hold the input " + operand);
    }
  }
  return absl::OkStatus();
}

FileWalk::FileWalk(const std::vector<std::string>& operands, Options options)
    : options_(std::move(options)), root_(RootOf(operands)) {
  const std::set<std::string> named(operands.begin(), operands.end());
  for (auto operand = operands.rbegin(); operand != operands.rend(); ++operand) {
    // `*` names both a file and its signature.
    const std::optional<std::string> file = apart() ? std::nullopt : SignedBy(*operand);
    if (file && named.contains(*file) && !IsDirectory(*file) && !IsDirectory(*operand)) continue;
    if (apart() && Below(options_.signature_directory, *operand) &&
        !Below(options_.signature_directory, ".")) {
      continue;
    }
    if (*operand != root_ && LiesInExcluded(*operand)) {
      ++excluded_;
    } else {
      pending_.push_back({{*operand}, *operand});
    }
  }
}

std::optional<FileWalk::Step> FileWalk::Next() {
  while (!pending_.empty()) {
    Pending next = std::move(pending_.back());
    pending_.pop_back();
    if (!next.fault.ok()) return next;
    std::error_code irregular;
    const uint64_t size = fs::file_size(next.path == "-" ? "/dev/stdin" : next.path, irregular);
    if (!irregular) next.size = size;
    if (next.size || !IsDirectory(next.path)) {
      next.signature = MirrorOf(next.path).string() + options_.suffix;
      return next;
    }
    const auto before = static_cast<ptrdiff_t>(pending_.size());
    Enter(next);
    std::ranges::sort(pending_.begin() + before, pending_.end(), std::greater(), &Step::path);
  }
  return std::nullopt;
}

fs::path FileWalk::MirrorOf(const Path& path) const {
  if (!apart()) return path;
  return (options_.signature_directory / Below(root_, path).value_or("")).lexically_normal();
}

// For an operand, whose directories the walk has not come through. Those above the current one do
// not count.
bool FileWalk::LiesInExcluded(const Path& operand) const {
  const std::optional<Path> way = Below(".", operand);
  if (!way) return IsExcluded(operand, operand.parent_path());
  Path start;
  return std::ranges::any_of(*way,
                             [&](const Path& name) { return IsExcluded(start /= name, "."); });
}

std::optional<std::string> FileWalk::SignedBy(const std::string& signature) const {
  if (!signature.ends_with(options_.suffix)) return std::nullopt;
  return signature.substr(0, signature.size() - options_.suffix.size());
}

FileWalk::Listing FileWalk::List(const Path& directory) {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator child(directory, error); !error && child != end(child);
       child.increment(error)) {
    listing.emplace(child->path().filename(), *child);
  }
  if (error) {
    const std::string why = "cannot read " + directory.string() + ": " + error.message();
    pending_.push_back({{directory, "", absl::FailedPreconditionError(why)}});
  }
  return listing;
}

void FileWalk::Enter(const Pending& directory) {
  std::error_code ignored;
  Listing items = List(directory.path);
  Listing signatures;
  if (apart()) {
    std::erase_if(items, [&](const auto& item) {
      return item.second.is_directory(ignored) && !item.second.is_symlink(ignored) &&
             fs::equivalent(item.second, options_.signature_directory, ignored);
    });
    if (IsDirectory(MirrorOf(directory.path))) signatures = List(MirrorOf(directory.path));
  } else {
    std::erase_if(items, [&](const auto& item) {
      const auto& [name, child] = item;
      const bool ours = (SignedBy(name) || Output::IsDraft(name)) && !child.is_directory(ignored);
      return ours && signatures.insert(item).second;
    });
  }
  for (const auto& [name, child] : items) {
    if (IsExcluded(child, directory.operand)) {
      ++excluded_;
    } else {
      pending_.push_back({{child.path(), "", CheckKind(child)}, directory.operand});
    }
  }
  FindStrays(directory, items, signatures);
}

void FileWalk::FindStrays(const Pending& directory, const Listing& items,
                          const Listing& signatures) {
  std::error_code ignored;
  const bool drafts =
      options_.signing && std::ranges::any_of(signatures, [](const auto& signature) {
        return Output::IsDraft(signature.first);
      });
  std::set<std::string> expected;
  for (const auto& [name, child] : items) {
    expected.insert(child.is_directory(ignored) ? name : name + options_.suffix);
    if (drafts) expected.insert(Output::DraftOf(name + options_.suffix));
  }
  for (const auto& [name, stray] : signatures) {
    const Path file = Path(directory.path) / SignedBy(name).value_or(name);
    if (expected.contains(name) || (stray.is_directory(ignored) && fs::is_empty(stray, ignored))) {
      continue;
    }
    if (IsExcluded(file, directory.operand) ||
        IsExcluded(Path(directory.path) / name, directory.operand)) {
      ++excluded_;
      continue;
    }
    const std::string why = Output::IsDraft(name) ? "is what a run that was cut off has left"
                            : fs::exists(file, ignored)
                                ? "is not the signature of a file that is signed"
                                : "stands for " + file.string() + ", which is missing";
    pending_.push_back({{stray.path(), "", Unaccounted(stray.path(), why)}});
  }
}

}  // namespace sigmill::cli
