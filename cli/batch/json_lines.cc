#include "cli/batch/json_lines.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/item.h"
#include "base/status.h"
#include "base/text.h"

namespace sigmill::cli {
namespace {

constexpr std::array<std::string_view, 3> kPayloads = {"text", "message", "mu"};

bool IsOurs(const std::string& name) {
  return name == "context" || std::ranges::count(kPayloads, name) != 0;
}

}  // namespace

absl::Status NotCovered(const std::string& name, const char* advice) {
  return absl::InvalidArgumentError(
      absl::StrCat("the signature does not cover ", JsonString(name.substr(0, 64)), "; ", advice));
}

absl::StatusOr<std::optional<std::string>> IdOf(const JsonObject& object, const std::string& name) {
  const JsonObject::Value* const id = object.Find(name);
  if (id == nullptr) return std::nullopt;
  if (id->type == JsonObject::Value::Type::kString || !id->text.empty()) return id->text;
  return absl::InvalidArgumentError(JsonString(name) + " must be a string or a number");
}

absl::Status JsonLines::CheckFirstLine(std::string_view line) {
  line = Trimmed(line);
  if (line == "{") {
    return absl::InvalidArgumentError(
        "its objects span lines, so it is not JSON Lines; `jq -c .` converts it");
  }
  if (!line.starts_with('[')) return absl::OkStatus();
  line = Trimmed(line.substr(1));
  if (!line.empty() && line.find_first_of(R"({"])") != 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "it is a JSON array, not JSON Lines; `jq -c '.[]'` converts it");
}

absl::Status JsonLines::Parse(std::string_view line, Entry& entry) const {
  SIGMILL_ASSIGN_OR_RETURN(const JsonObject object, JsonObject::Parse(line));
  auto found = IdOf(object, options_.id_member.value_or("id"));
  if (!found.ok() && !options_.id_member && (options_.member || options_.whole_line)) {
    found = std::nullopt;  // that "id" is not ours
  }
  SIGMILL_ASSIGN_OR_RETURN(const std::optional<std::string> id, found);
  if (id) entry.id = *id;
  if (!id && options_.id_member) {
    return absl::InvalidArgumentError("it has no " + JsonString(*options_.id_member));
  }
  if (options_.whole_line) {
    entry.payload = line;
    return absl::OkStatus();
  }
  if (!options_.member) {
    SIGMILL_RETURN_IF_ERROR(ReadOurMembers(object, entry));
    SIGMILL_RETURN_IF_ERROR(CheckAllCovered(object));
  } else if (options_.base64) {
    SIGMILL_ASSIGN_OR_RETURN(entry.payload, object.Base64Bytes(*options_.member));
  } else {
    SIGMILL_ASSIGN_OR_RETURN(entry.payload, object.Text(*options_.member));
  }
  return CheckItem(entry.message());
}

absl::Status JsonLines::ReadOurMembers(const JsonObject& object, Entry& entry) const {
  const auto has = [&](std::string_view name) { return object.Find(std::string(name)) != nullptr; };
  if (has("context")) {
    SIGMILL_ASSIGN_OR_RETURN(const std::string_view own, object.Text("context"));
    if (options_.context_given && entry.context != own) {
      return absl::InvalidArgumentError("its context is " + Quoted(own) + ", but --context is " +
                                        Quoted(entry.context));
    }
    entry.context = own;
  }
  if (std::ranges::count_if(kPayloads, has) != 1) {
    return absl::InvalidArgumentError(
        R"(it needs exactly one of "text", "message" and "mu"; for other objects, give )"
        "--member or --whole-line");
  }
  if (has("text")) {
    SIGMILL_ASSIGN_OR_RETURN(entry.payload, object.Text("text"));
  } else if (has("mu")) {
    entry.kind = Message::Kind::kMu;
    SIGMILL_ASSIGN_OR_RETURN(entry.payload, object.Base64Bytes("mu"));
  } else {
    SIGMILL_ASSIGN_OR_RETURN(const std::string_view text, object.Text("message"));
    std::optional<std::string> bytes = FromBase64(text);
    if (!bytes) {
      return absl::InvalidArgumentError(
          R"("message" is not base64; plain text goes in "text", or give --member message)");
    }
    entry.payload = *std::move(bytes);
  }
  return absl::OkStatus();
}

absl::Status JsonLines::CheckAllCovered(const JsonObject& object) const {
  for (const std::string& name : object.names()) {
    if (IsOurs(name) || name == options_.id_member.value_or("id")) continue;
    return NotCovered(name, "say what the message is with --whole-line or --member");
  }
  return absl::OkStatus();
}

}  // namespace sigmill::cli
