#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/json.h"
#include "base/status.h"
#include "cli/commands/all.h"
#include "cli/commands/key/key_command.h"
#include "cli/files/output_file.h"
#include "keys/formats/time.h"

namespace sigmill::cli {
namespace {

class KeyListCommand final : public KeyCommand {
 public:
  explicit KeyListCommand(CLI::App& parent)
      : KeyCommand(parent, "list", "Show the keys and their versions",
                   {"sigmill key list --keys keyring"}, KeyLocations::kDirectoryOrServer) {
    app_.get_option("name")->required(false);
    app_.add_flag("--json", json_, "Write JSON Lines");
  }

  absl::StatusOr<Exit> Run() override {
    SIGMILL_ASSIGN_OR_RETURN(const auto server, Connect());
    SIGMILL_ASSIGN_OR_RETURN(const auto keys,
                             server ? server->DescribeKeys(name_) : FromDirectory());
    int width = 4;
    for (const keys::KeySummary& key : keys)
      width = std::max(width, static_cast<int>(key.name.size()));
    static constexpr char kRow[] = "%-*s  %7s  %-9s  %-9s  %-9s  %s\n";
    std::string text;
    if (!json_) {
      text =
          absl::StrFormat(kRow, width, "NAME", "VERSION", "ALGORITHM", "STATE", "ENCRYPTED", "KID");
    }
    const auto shown = [&](const std::string& value) {
      return json_ ? (value.empty() ? "null" : JsonString(value)) : (value.empty() ? "-" : value);
    };
    for (const keys::KeySummary& key : keys) {
      for (const keys::KeySummary::Version& row : key.versions) {
        const std::string algorithm = shown(std::string(row.algorithm ? Name(*row.algorithm) : ""));
        if (json_) {
          absl::StrAppendFormat(
              &text,
              R"({"name":%s,"key_version":%d,"algorithm":%s,"state":%s,"encrypted":%s,"kid":%s,"created":%s,"destroyed":%s}%c)",
              shown(key.name), row.number, algorithm, shown(row.state),
              row.encrypted ? "true" : "false", shown(row.kid),
              shown(row.created ? keys::TimeText(*row.created) : ""),
              row.destroyed ? "true" : "false", '\n');
        } else {
          absl::StrAppendFormat(&text, kRow, width, key.name, std::to_string(row.number), algorithm,
                                row.state,
                                row.destroyed && row.algorithm ? "destroyed"
                                : row.encrypted                ? "yes"
                                                               : "no",
                                shown(row.kid));
        }
      }
    }
    SIGMILL_RETURN_IF_ERROR(Print(text));
    return Exit::kOk;
  }

 private:
  // Without the passphrase, the algorithm and thumbprint of an encrypted key are known only from
  // its public file.
  [[nodiscard]] absl::StatusOr<std::vector<keys::KeySummary>> FromDirectory() const {
    SIGMILL_ASSIGN_OR_RETURN(const auto directory, Load(keys::KeyDirectory::Tolerate::kLocked));
    auto keys = keys::KeySummary::OfAll(directory, name_);
    SIGMILL_RETURN_IF_ERROR(At(directory_, keys.status()));
    return keys;
  }

  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> NewKeyList(CLI::App& parent) {
  return std::make_unique<KeyListCommand>(parent);
}

}  // namespace sigmill::cli
