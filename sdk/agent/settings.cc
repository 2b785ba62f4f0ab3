#include "sdk/agent/settings.h"

#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/environment.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/files.h"
#include "server/config/toml_table.h"

namespace sigmill::agent {
namespace {

namespace fs = std::filesystem;
using Values = std::map<std::string, std::string>;

constexpr char kUsualFile[] = "/etc/sigmill/client.toml";
constexpr double kDefaultTimeoutSeconds = 5;  // a web server's worker may be waiting

struct Setting {
  std::string name;
  bool is_path = false;
  bool in_environment = false;
  std::string group = {};  // the first source that has one of a group decides
};

const std::vector<Setting> kSettings = {
    {"server", false, true, "place"},
    {"token", false, true, "token"},
    {"token_file", true, false, "token"},
    {"tls"},
    {"tls_ca", true, true},
    {"tls_cert", true, true},
    {"tls_key", true, true},
    {"tls_name"},
    {"allow_insecure"},
    {"timeout"},
    {"keys", true, true, "place"},
    {"passphrase", false, true, "passphrase"},
    {"passphrase_file", true, false, "passphrase"},
    {"passphrase_command", false, false, "passphrase"},
    {"backend"},
    {"short_prehash"},
    {"manage_keys"},
};

// Adds what earlier sources have left open.
absl::Status Merge(const std::string& source, const Values& more, const fs::path& folder,
                   Values& values) {
  const Values earlier = values;
  for (const auto& [name, value] : more) {
    const auto known = std::ranges::find(kSettings, name, &Setting::name);
    const auto fault = [&](const std::string& why) {
      return absl::InvalidArgumentError(source + ": " + why);
    };
    if (known == kSettings.end()) {
      const auto add = [](std::string* out, const Setting& each) { *out += each.name; };
      return fault("there is no setting " + Quoted(name) + "; there are " +
                   absl::StrJoin(kSettings, ", ", add));
    }
    if (value.empty()) return fault(name + " needs a value");
    const auto rival_in = [&](const Values& given) {
      return std::ranges::find_if(kSettings, [&](const Setting& other) {
        return other.name != known->name && !other.group.empty() && other.group == known->group &&
               given.contains(other.name);
      });
    };
    if (earlier.contains(name) || rival_in(earlier) != kSettings.end()) continue;
    if (const auto rival = rival_in(more); rival != kSettings.end()) {
      return fault("give " + name + " or " + rival->name + ", not both");
    }
    values[name] = known->is_path ? (folder / value).string() : value;
  }
  return absl::OkStatus();
}

absl::Status MergeFile(const fs::path& file, Values& values) {
  SIGMILL_ASSIGN_OR_RETURN(const SecretBytes text, keys::ReadSmallFile(file));
  SIGMILL_ASSIGN_OR_RETURN(const toml::table table, server::ParseToml(AsText(text), file));
  Values more;
  for (const auto& [key, node] : table) {
    std::string& value = more[std::string(key)];
    if (node.is_string()) value = node.as_string()->get();
    if (node.is_boolean()) value = node.as_boolean()->get() ? "true" : "false";
    if (node.is_number()) value = absl::StrCat(node.value_or(0.0));
  }
  return Merge(file, more, file.parent_path(), values);
}

absl::StatusOr<Values> Gather(std::span<const std::string> given, const fs::path& folder) {
  Values own;
  for (const std::string& setting : given) {
    if (setting.find('=') == std::string::npos) {
      return absl::InvalidArgumentError("each setting must be NAME=VALUE");
    }
    const std::pair<std::string, std::string> pair =
        absl::StrSplit(setting, absl::MaxSplits('=', 1));
    own.insert_or_assign(pair.first, pair.second);
  }
  const auto own_file = own.extract("settings");
  Values values;
  SIGMILL_RETURN_IF_ERROR(Merge("the program's settings", own, folder, values));
  if (own_file) SIGMILL_RETURN_IF_ERROR(MergeFile(folder / own_file.mapped(), values));

  Values variables;
  for (const Setting& known : kSettings) {
    const std::string value = Variable("SIGMILL_" + absl::AsciiStrToUpper(known.name));
    if (known.in_environment && !value.empty()) variables[known.name] = value;
  }
  SIGMILL_RETURN_IF_ERROR(Merge("the environment", variables, folder, values));

  // The usual file's token is for the usual file's server alone.
  const auto placed = [&] { return values.contains("server") || values.contains("keys"); };
  std::error_code error;
  if (const std::string file = Variable("SIGMILL_SETTINGS"); !file.empty() && !own_file) {
    SIGMILL_RETURN_IF_ERROR(MergeFile(folder / file, values));
  } else if (!own_file && !placed() && (fs::exists(kUsualFile, error) || error)) {
    SIGMILL_RETURN_IF_ERROR(MergeFile(kUsualFile, values));
  }
  if (placed()) return values;
  return absl::InvalidArgumentError(absl::StrCat(
      "nothing says where the keys are; set SIGMILL_SERVER or SIGMILL_KEYS, or put server or keys "
      "in the settings file, which is ",
      kUsualFile, " unless another is named"));
}

}  // namespace

absl::StatusOr<Settings> Settings::Read(std::span<const std::string> given,
                                        const std::string& folder) {
  SIGMILL_ASSIGN_OR_RETURN(Values values, Gather(given, folder));
  Settings settings;
  for (const auto& [name, flag] : {std::pair{"tls", &settings.server.tls},
                                   {"allow_insecure", &settings.server.allow_insecure},
                                   {"short_prehash", &settings.short_prehash},
                                   {"manage_keys", &settings.manage_keys}}) {
    if (values.contains(name) && !absl::SimpleAtob(values[name], flag)) {
      return absl::InvalidArgumentError(absl::StrCat(name, " must be true or false"));
    }
  }
  double seconds = kDefaultTimeoutSeconds;
  if (values.contains("timeout") &&
      !(absl::SimpleAtod(values["timeout"], &seconds) && seconds >= 0.001 && seconds <= 86400)) {
    return absl::InvalidArgumentError("timeout must be a number of seconds, up to 86400");
  }
  settings.server.timeout = std::chrono::milliseconds(static_cast<int64_t>(1000 * seconds));
  if (values.contains("keys")) {
    settings.keys = values["keys"];
    if (values.contains("backend")) settings.backend = values["backend"];
    settings.passphrase = SecretBytes(values["passphrase"].begin(), values["passphrase"].end());
    const keys::PassphraseSource source = {values["passphrase_file"], values["passphrase_command"]};
    if (!source.file.empty() || !source.command.empty()) {
      SIGMILL_ASSIGN_OR_RETURN(settings.passphrase, source.Read());
    }
    return settings;
  }

  client::Options& server = settings.server;
  server.address = values["server"];
  server.server_name = values["tls_name"];
  server.token = values["token"];
  server.files = {values["tls_ca"], values["tls_cert"], values["tls_key"], values["token_file"]};
  SIGMILL_RETURN_IF_ERROR(server.ReadFiles());
  return settings;
}

}  // namespace sigmill::agent
