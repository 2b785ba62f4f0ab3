#include "cli/entries.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <set>

#include "base/status.h"
#include "cli/log.h"
#include "cli/records.h"
#include "proto/limits.h"

namespace sigmill::cli {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<Entries> OpenLines(const std::string& path, const std::string& context, bool json) {
  SIGMILL_ASSIGN_OR_RETURN(Input opened, Input::Open(path));
  return [input = std::make_shared<Input>(std::move(opened)), context,
          json]() -> absl::StatusOr<std::optional<Entry>> {
    SIGMILL_ASSIGN_OR_RETURN(auto line, json ? ReadJsonLine(*input) : input->ReadLine());
    if (!line) return std::nullopt;
    Entry entry;
    entry.id = std::to_string(input->line_number());
    entry.context = context;
    if (json) {
      entry.fault = At(input->place(), ParseEntry(*line, entry));
    } else {
      entry.payload = *std::move(line);
    }
    return entry;
  };
}

// Walks the operands, and each directory in the order of its names.
class FileWalk {
 public:
  FileWalk(const std::vector<std::string>& operands, std::string context)
      : pending_(operands.rbegin(), operands.rend()), context_(std::move(context)) {
    // As when `*` names both a file and its signature.
    const std::set<std::string> named(operands.begin(), operands.end());
    std::erase_if(pending_, [&](const std::string& path) {
      return path.ends_with(".sig") && named.contains(path.substr(0, path.size() - 4));
    });
  }

  absl::StatusOr<std::optional<Entry>> operator()() {
    while (!pending_.empty()) {
      Entry entry;
      entry.id = std::move(pending_.back());
      entry.context = context_;
      pending_.pop_back();
      std::error_code ignored;
      const bool directory = entry.id != "-" && fs::is_directory(entry.id, ignored);
      entry.fault = directory ? Enter(entry.id) : Read(entry);
      entry.unreadable = !entry.fault.ok();
      if (!directory || entry.unreadable) return entry;
    }
    return std::nullopt;
  }

 private:
  // It passes over signatures, links to directories, and whatever is not a file.
  absl::Status Enter(const std::string& directory) {
    const auto before = static_cast<ptrdiff_t>(pending_.size());
    std::error_code error;
    for (fs::directory_iterator child(directory, error); !error && child != end(child);
         child.increment(error)) {
      std::error_code ignored;
      const fs::path& path = child->path();
      if (child->is_directory(ignored)) {
        if (!child->is_symlink(ignored)) pending_.push_back(path);
      } else if (path.extension() == ".sig") {
        if (!fs::exists(fs::path(path).replace_extension(), ignored))
          Say(path.string() + " has no file beside it");
      } else if (!child->is_other(ignored) && path.extension() != Output::kDraftSuffix) {
        pending_.push_back(path);
      }
    }
    std::sort(pending_.begin() + before, pending_.end(), std::greater());
    if (!error) return absl::OkStatus();
    return absl::FailedPreconditionError("cannot read " + directory + ": " + error.message());
  }

  static absl::Status Read(Entry& entry) {
    SIGMILL_ASSIGN_OR_RETURN(Input input, Input::Open(entry.id));
    SIGMILL_ASSIGN_OR_RETURN(entry.payload, input.Read(limits::kMessageBytes + 1));
    if (entry.large()) entry.rest = std::move(input);
    return absl::OkStatus();
  }

  std::vector<std::string> pending_;  // the next one last
  std::string context_;
};

}  // namespace

bool Entry::large() const { return fault.ok() && payload.size() > limits::kMessageBytes; }

absl::StatusOr<std::vector<WideSeed>> Entry::ComputeMus(std::span<const WideSeed> trs) {
  std::vector<MuHasher> hashers;
  for (const WideSeed& tr : trs) hashers.emplace_back(tr, AsBytes(context));
  for (std::string piece = std::exchange(payload, {}); !piece.empty();) {
    for (MuHasher& hasher : hashers) hasher.Update(AsBytes(piece));
    if (!rest) break;
    SIGMILL_ASSIGN_OR_RETURN(piece, rest->Read(limits::kMessageBytes));
  }
  std::vector<WideSeed> mus(hashers.size());
  std::ranges::transform(hashers, mus.begin(), &MuHasher::Finish);
  return mus;
}

absl::StatusOr<Entries> OpenEntries(const Arguments& arguments) {
  if (const auto fault = FramingFault(Message::Pure({}, AsBytes(arguments.context)))) {
    return absl::InvalidArgumentError("--context: " + *fault);
  }
  const auto from_stdin = std::ranges::count(arguments.files, "-") +
                          std::ranges::count(
                              std::array<std::optional<std::string>, 5>{
                                  arguments.lines, arguments.jsonl, arguments.signatures,
                                  arguments.key_file, arguments.public_key_file},
                              "-");
  if (from_stdin > 1) return absl::InvalidArgumentError("only one input can be standard input");

  if (arguments.lines) return OpenLines(*arguments.lines, arguments.context, false);
  if (arguments.jsonl) return OpenLines(*arguments.jsonl, arguments.context, true);
  if (arguments.files.empty()) {
    return absl::InvalidArgumentError(
        "there is no input: give files, --lines FILE or --jsonl FILE");
  }
  return FileWalk(arguments.files, arguments.context);
}

bool IsOneFile(const Arguments& arguments) {
  std::error_code ignored;
  return arguments.files.size() == 1 && !fs::is_directory(arguments.files[0], ignored);
}

}  // namespace sigmill::cli
