#include "cli/batch/source.h"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/item.h"
#include "base/limits.h"
#include "base/status.h"
#include "cli/files/file_list.h"
#include "cli/terminal/log.h"

namespace sigmill::cli {
namespace {

namespace fs = std::filesystem;
using NextEntry = absl::StatusOr<std::optional<Entry>>;

// Signing a file, and writing its signature, takes about as long as hashing this many bytes.
constexpr uint64_t kFileWeight = 64 << 10;

absl::StatusOr<Entries> OpenLines(const Source& source, bool raw) {
  const bool json = source.jsonl.has_value();
  SIGMILL_ASSIGN_OR_RETURN(Input opened, Input::Open(json ? *source.jsonl : *source.lines));
  const auto input = std::make_shared<Input>(std::move(opened));
  const auto parser = json && !raw ? std::make_shared<JsonLines>(source.json) : nullptr;
  const auto next = [input, parser, raw, &source]() -> NextEntry {
    const uint64_t before = input->position();
    SIGMILL_ASSIGN_OR_RETURN(auto line,
                             parser || raw ? input->ReadLineThatIsNotBlank() : input->ReadLine());
    if (!line) return std::nullopt;
    if (parser && before == 0) {
      SIGMILL_RETURN_IF_ERROR(At(input->name(), JsonLines::CheckFirstLine(line->text)));
    }
    Entry entry;
    entry.line = input->line_number();
    entry.id = std::to_string(entry.line);
    entry.context = source.context;
    entry.weight = input->position() - before;
    entry.fault = line->fault;
    entry.payload = std::move(line->text);
    return entry;
  };
  const auto load = [parser, name = input->name()](Entry& entry) {
    if (!parser || !entry.fault.ok()) return;
    const absl::Status status = parser->Parse(std::exchange(entry.payload, {}), entry);
    if (status.ok()) return;
    entry.fault = At(Input::Place(name, entry.line), status);
    std::string().swap(entry.context);
  };
  return Entries{next, load, [size = input->size()](const std::stop_token&) { return size; }};
}

absl::Status Read(Entry& entry) {
  SIGMILL_ASSIGN_OR_RETURN(Input input, Input::Open(entry.id));
  SIGMILL_RETURN_IF_ERROR(input.ReadPast(limits::kMessageBytes, entry.payload));
  if (entry.payload.size() > limits::kMessageBytes)
    entry.rest = std::make_unique<Input>(std::move(input));
  return absl::OkStatus();
}

Entries OpenFiles(const Source& source) {
  const auto next = [walk = std::make_shared<FileWalk>(source.files, source.walk),
                     &source]() -> NextEntry {
    std::optional<FileWalk::Step> step = walk->Next();
    if (!step) {
      if (walk->excluded() > 0) Say(absl::StrCat(walk->excluded(), " excluded"));
      return std::nullopt;
    }
    Entry entry;
    entry.id = std::move(step->path);
    entry.signature_file = std::move(step->signature);
    entry.context = source.context;
    entry.fault = step->fault;
    const size_t most = source.enveloped() ? Entry::kMaxJwsPayloadBytes : limits::kMessageBytes;
    entry.unread_bytes = std::min<uint64_t>(step->size.value_or(most), most);
    if (std::error_code none; source.enveloped()) {  // a token can be as large
      const uint64_t size = fs::file_size(entry.signature_file, none);
      if (!none) entry.unread_bytes += size;
    }
    return entry;
  };
  const auto load = [](Entry& entry) {
    if (entry.fault.ok()) entry.fault = Read(entry);
    entry.unreadable = !entry.fault.ok() && !absl::IsInvalidArgument(entry.fault);
    entry.weight = kFileWeight + entry.payload.size();
  };
  const auto measure = [&source](const std::stop_token& stop) -> std::optional<uint64_t> {
    FileWalk walk(source.files, source.walk);
    uint64_t total = 0;
    for (auto step = walk.Next(); step && !stop.stop_requested(); step = walk.Next()) {
      if (!step->size && step->path == "-") return std::nullopt;
      total += kFileWeight + step->size.value_or(0);
    }
    return total;
  };
  return {next, load, measure};
}

}  // namespace

absl::Status Source::Prepare(bool signing) {
  if (files_from) {
    SIGMILL_ASSIGN_OR_RETURN(files, ReadFileList(*files_from));
  }
  if (std::ranges::count(files, "") != 0) return absl::InvalidArgumentError("a path is empty");
  if (enveloped()) walk.suffix = jws ? ".jws" : ".dsse";
  walk.signing = signing;
  return walk.Check(files);
}

absl::StatusOr<Entries> Source::Open(bool raw_lines) const {
  SIGMILL_RETURN_IF_ERROR(At("--context", CheckItem(Message::Pure({}, AsBytes(context)))));
  if (lines || jsonl) return OpenLines(*this, raw_lines);
  if (!files.empty()) return OpenFiles(*this);
  return absl::InvalidArgumentError("there is no input: give files, --lines FILE or --jsonl FILE");
}

std::vector<std::string> Source::paths() const {
  if (lines || jsonl) return {lines ? *lines : *jsonl};
  std::vector<std::string> all = files;
  if (files_from) all.push_back(*files_from);
  return all;
}

bool Source::is_one_file() const {
  std::error_code ignored;
  return files.size() == 1 && !fs::is_directory(files[0], ignored);
}

}  // namespace sigmill::cli
