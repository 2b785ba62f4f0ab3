#include "keys/directory/creation.h"

#include "absl/strings/str_split.h"
#include "base/text.h"
#include "keys/files.h"
#include "keys/formats/time.h"

namespace sigmill::keys {

Creation Creation::Read(const std::filesystem::path& file) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return {};
  const std::string text(WithoutBom(AsText(ReadSmallFile(file).value_or(SecretBytes()))));
  const std::vector<std::string> lines =
      absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipEmpty());
  if (lines.empty()) return {};
  return {TimeFromText(lines[0]), {lines.begin() + 1, lines.end()}};
}

absl::Status Creation::Write(const std::filesystem::path& file) const {
  std::string text = (time ? TimeText(*time) : "unknown") + "\n";
  for (const std::string& request : requests) text += request + "\n";
  return ReplaceFile(file, AsBytes(text));
}

}  // namespace sigmill::keys
