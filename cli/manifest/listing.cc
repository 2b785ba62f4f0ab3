#include "cli/manifest/listing.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"

namespace sigmill::cli {
namespace {

constexpr size_t kDigits = 2 * sizeof(Sha512);

std::string Escaped(std::string_view path) {
  return absl::StrReplaceAll(std::string(path), {{"\\", "\\\\"}, {"\n", "\\n"}, {"\r", "\\r"}});
}

absl::Status NotALine(std::string_view line) {
  const std::string_view word = line.substr(0, line.find(' '));
  if (line.substr(word.size()).starts_with(" (") && line.find(") = ") != std::string_view::npos) {
    return absl::InvalidArgumentError(
        "it is in the format of --tag; make the list with plain sha512sum");
  }
  if (word.size() == kDigits / 2 && std::ranges::all_of(word, absl::ascii_isxdigit)) {
    return absl::InvalidArgumentError(
        "its digest has the size of SHA-256's; make the list with sha512sum");
  }
  return absl::InvalidArgumentError("it is not a SHA-512 digest, two spaces and a path");
}

absl::Status CheckPath(std::string_view path) {
  const std::string steps = "/" + std::string(path) + "/";
  for (const char* step : {"//", "/./", "/../"}) {
    if (steps.find(step) == std::string::npos) continue;
    return absl::InvalidArgumentError(Quoted(path) + " is not a plain path below the tree");
  }
  return absl::OkStatus();
}

}  // namespace

std::string Kind::Describe() const {
  if (words == "link") return "a link to " + Quoted(target);
  return words.empty() ? "a plain file" : is_file() ? "a file that is " + words : "a directory";
}

const Kind& Manifest::KindOf(std::string_view path) const {
  static const Kind& plain = *new Kind();
  const auto found = kinds_.find(path);
  return found != kinds_.end() ? found->second : plain;
}

absl::Status Manifest::AddKind(std::string_view line) {
  std::vector<std::string> fields = absl::StrSplit(std::string(line.substr(1)), '\t');
  const bool link = fields[0] == "link";
  bool sound = fields.size() == (link ? 3 : 2);
  for (std::string& field : fields) sound = sound && absl::CUnescape(std::string(field), &field);
  if (!sound)
    return absl::InvalidArgumentError("it is not a kind and a path, with a tab between them");
  SIGMILL_RETURN_IF_ERROR(CheckPath(fields[1]));
  const auto [entry, fresh] = kinds_.emplace(fields[1], Kind{fields[0], link ? fields[2] : ""});
  if (!fresh) return absl::InvalidArgumentError("it lists " + Quoted(fields[1]) + " twice");
  if (!entry->second.is_file()) lines_.push_back({entry->first, nullptr});
  return absl::OkStatus();
}

Sha512 Manifest::Line::digest() const {
  Sha512 bytes{};
  OPENSSL_hexstr2buf_ex(bytes.data(), bytes.size(), nullptr, std::string(digits, kDigits).c_str(),
                        0);
  return bytes;
}

absl::Status Manifest::Add(std::string_view line) {
  if (line.find_first_of(std::string_view("\r\0", 2)) != std::string_view::npos) {
    return absl::InvalidArgumentError(
        "it has a carriage return or a NUL within it; end lines with LF or CRLF");
  }
  const bool escaped = line.starts_with('\\');
  if (escaped) line.remove_prefix(1);
  if (line.size() <= kDigits + 2 ||
      !std::ranges::all_of(line.substr(0, kDigits), absl::ascii_isxdigit) ||
      (line.substr(kDigits, 2) != "  " && line.substr(kDigits, 2) != " *")) {
    return NotALine(line);
  }
  std::string_view path = line.substr(kDigits + 2);
  if (escaped) {
    const std::string& plain = *unescaped_.emplace_back(std::make_unique<std::string>(
        absl::StrReplaceAll(std::string(path), {{"\\\\", "\\"}, {"\\n", "\n"}, {"\\r", "\r"}})));
    if (Escaped(plain) != std::exchange(path, plain)) {
      return absl::InvalidArgumentError("it has an escape that sha512sum does not write");
    }
  }
  if (path.starts_with("./")) path.remove_prefix(2);
  SIGMILL_RETURN_IF_ERROR(CheckPath(path));
  lines_.push_back({path, line.data()});
  return absl::OkStatus();
}

// To sha512sum, the path `-` would be standard input.
void AddManifestEntry(std::string& text, std::string_view path, const Kind& kind,
                      const Sha512& digest) {
  if (!kind.words.empty()) {
    absl::StrAppend(&text, "#", kind.words, "\t", absl::Utf8SafeCEscape(std::string(path)),
                    kind.words == "link" ? "\t" : "", absl::Utf8SafeCEscape(kind.target), "\n");
  }
  if (!kind.is_file()) return;
  const bool odd = path.find_first_of("\\\n\r") != std::string_view::npos;
  absl::StrAppend(&text, odd ? "\\" : "", Hex(digest), path == "-" ? "  ./" : "  ",
                  odd ? Escaped(path) : std::string(path), "\n");
}

absl::StatusOr<Manifest> Manifest::Parse(std::string_view text) {
  if (IsWideText(text)) return absl::InvalidArgumentError("it is in UTF-16; save it as UTF-8");
  Manifest manifest;
  std::vector<Line>& all = manifest.lines_;
  all.reserve(text.size() / kDigits);
  text = WithoutBom(text);
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.starts_with("#sigmill-manifest ")) {
      manifest.has_kinds_ = number == 1 && line == Trimmed(kManifestHeader);
      if (!manifest.has_kinds_)
        return absl::InvalidArgumentError("it is of a newer release, or joins several manifests");
    }
    const bool comment = line.starts_with('#');
    const bool kind = comment && manifest.has_kinds_ && line.find('\t') != std::string_view::npos;
    if (Trimmed(line).empty() || (comment && !kind)) continue;
    const absl::Status added = kind ? manifest.AddKind(line) : manifest.Add(line);
    if (!added.ok()) return At(absl::StrCat("line ", number), added);
  }
  if (all.empty()) return absl::InvalidArgumentError("it lists no file");
  if (!std::ranges::is_sorted(all, {}, &Line::path)) std::ranges::sort(all, {}, &Line::path);
  const auto twice = std::ranges::adjacent_find(all, {}, &Line::path);
  if (twice == all.end()) return manifest;
  return absl::InvalidArgumentError("it lists " + Quoted(twice->path) + " twice");
}

}  // namespace sigmill::cli
