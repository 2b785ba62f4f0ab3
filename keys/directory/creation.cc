#include "keys/directory/creation.h"

#include "absl/strings/str_split.h"
#include "base/text.h"
#include "keys/files.h"
#include "keys/formats/time.h"

namespace sigmill::keys {
namespace {

constexpr std::string_view kObjectId = "object_id=";

}  // namespace

Creation Creation::Read(const std::filesystem::path& file) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return {};
  const std::string text(WithoutBom(AsText(ReadSmallFile(file).value_or(SecretBytes()))));
  const std::vector<std::string> lines =
      absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipEmpty());
  if (lines.empty()) return {};
  Creation creation = {TimeFromText(lines[0])};
  for (const std::string& line : std::span(lines).subspan(1)) {
    if (line.starts_with(kObjectId)) {
      creation.object_id = FromBase64(line.substr(kObjectId.size())).value_or("");
    } else {
      creation.requests.push_back(line);
    }
  }
  return creation;
}

absl::Status Creation::Write(const std::filesystem::path& file) const {
  std::string text = (time ? TimeText(*time) : "unknown") + "\n";
  if (!object_id.empty()) text.append(kObjectId).append(Base64(AsBytes(object_id))) += "\n";
  for (const std::string& request : requests) text += request + "\n";
  return ReplaceFile(file, AsBytes(text));
}

}  // namespace sigmill::keys
