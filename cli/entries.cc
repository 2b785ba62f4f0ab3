#include "cli/entries.h"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/status.h"
#include "cli/file_walk.h"
#include "cli/log.h"
#include "cli/records.h"
#include "proto/limits.h"

namespace sigmill::cli {
namespace {

namespace fs = std::filesystem;
using NextEntry = absl::StatusOr<std::optional<Entry>>;

// Signing a file, and writing its signature, takes about as long as hashing this many bytes.
constexpr uint64_t kFileWeight = 64 << 10;

absl::StatusOr<Entries> OpenLines(const Arguments& arguments, bool raw) {
  const bool json = arguments.jsonl.has_value();
  SIGMILL_ASSIGN_OR_RETURN(Input opened, Input::Open(json ? *arguments.jsonl : *arguments.lines));
  const auto input = std::make_shared<Input>(std::move(opened));
  const auto next = [input, json, raw, &arguments]() -> NextEntry {
    const uint64_t before = input->position();
    SIGMILL_ASSIGN_OR_RETURN(auto line,
                             json || raw ? input->ReadLineThatIsNotBlank() : input->ReadLine());
    if (!line) return std::nullopt;
    Entry entry;
    entry.line = input->line_number();
    entry.id = std::to_string(entry.line);
    entry.context = arguments.context;
    entry.weight = input->position() - before;
    entry.fault = line->fault;
    if (!json || raw) {
      entry.payload = std::move(line->text);
    } else if (entry.fault.ok()) {
      if (const absl::Status status = ParseEntry(line->text, entry); !status.ok()) {
        entry.fault = At(input->place(), status);
        std::string().swap(entry.context);
      }
    }
    return entry;
  };
  return Entries{next, [size = input->size()](const std::stop_token&) { return size; }};
}

absl::Status Read(Entry& entry) {
  SIGMILL_ASSIGN_OR_RETURN(Input input, Input::Open(entry.id));
  SIGMILL_RETURN_IF_ERROR(input.ReadPast(limits::kMessageBytes, entry.payload));
  if (entry.large()) entry.rest = std::move(input);
  return absl::OkStatus();
}

Entries OpenFiles(const Arguments& arguments) {
  const std::string suffix = SignatureSuffix(arguments);
  const auto next = [walk = std::make_shared<FileWalk>(arguments.files, suffix, Say),
                     &arguments]() -> NextEntry {
    std::optional<FileWalk::Step> step = walk->Next();
    if (!step) return std::nullopt;
    Entry entry;
    entry.id = std::move(step->path);
    entry.context = arguments.context;
    entry.fault = step->fault.ok() ? Read(entry) : step->fault;
    entry.unreadable = !entry.fault.ok();
    entry.weight = kFileWeight + entry.payload.size();
    return entry;
  };
  const auto measure = [suffix,
                        &arguments](const std::stop_token& stop) -> std::optional<uint64_t> {
    FileWalk walk(arguments.files, suffix, [](const std::string&) {});
    uint64_t total = 0;
    for (auto step = walk.Next(); step && !stop.stop_requested(); step = walk.Next()) {
      std::error_code error;
      const uint64_t size = fs::file_size(step->path == "-" ? "/dev/stdin" : step->path, error);
      if (error && step->path == "-") return std::nullopt;
      total += kFileWeight + (error ? 0 : size);
    }
    return total;
  };
  return {next, measure};
}

}  // namespace

absl::StatusOr<Entries> OpenEntries(const Arguments& arguments, bool raw_lines) {
  if (const auto fault = FramingFault(Message::Pure({}, AsBytes(arguments.context)))) {
    return absl::InvalidArgumentError("--context: " + *fault);
  }
  const std::optional<std::string> others[] = {arguments.lines,
                                               arguments.jsonl,
                                               arguments.signatures,
                                               arguments.key_file,
                                               arguments.token_file,
                                               arguments.public_key_file,
                                               arguments.config.passphrase_file};
  if (std::ranges::count(arguments.files, "-") + std::ranges::count(others, "-") > 1) {
    return absl::InvalidArgumentError("only one input can be standard input");
  }
  if (arguments.lines || arguments.jsonl) return OpenLines(arguments, raw_lines);
  if (!arguments.files.empty()) return OpenFiles(arguments);
  return absl::InvalidArgumentError("there is no input: give files, --lines FILE or --jsonl FILE");
}

bool IsOneFile(const Arguments& arguments) {
  std::error_code ignored;
  return arguments.files.size() == 1 && !fs::is_directory(arguments.files[0], ignored);
}

}  // namespace sigmill::cli
