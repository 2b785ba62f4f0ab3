#include "server/http_api/fields.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"

namespace sigmill::server {

using ValueType = JsonObject::Value::Type;

absl::StatusOr<JsonObject> ParseBody(std::string_view body) {
  if (Trimmed(body).empty() || Trimmed(body) == "null") body = "{}";
  auto object = JsonObject::Parse(body, {.items = kHttpBatchItems, .members = 8});
  SIGMILL_RETURN_IF_ERROR(At("the request's body", object.status()));
  return object;
}

const JsonObject::Value* Fields::Take(const char* name) {
  const JsonObject::Value* const value = object_.Find(name);
  if (value != nullptr) taken_.emplace_back(name);
  return value;
}

void Fields::Fail(const char* name, const std::string& why) {
  status_.Update(absl::InvalidArgumentError(absl::StrCat(name, " ", why)));
}

std::optional<std::string> Fields::Text(const char* name) {
  const JsonObject::Value* const value = Take(name);
  if (value != nullptr && value->type == ValueType::kString) return value->text;
  if (value != nullptr) Fail(name, "must be a string");
  return std::nullopt;
}

std::optional<std::string> Fields::Base64(const char* name) {
  const JsonObject::Value* const value = Take(name);
  if (value == nullptr) return std::nullopt;
  auto bytes = value->type == ValueType::kString ? FromBase64(value->text) : std::nullopt;
  if (!bytes) Fail(name, "must be in base64");
  return bytes;
}

std::optional<uint32_t> Fields::Number(const char* name) {
  const JsonObject::Value* const value = Take(name);
  if (uint32_t number = 0; value != nullptr && absl::SimpleAtoi(value->text, &number))
    return number;
  if (value != nullptr) Fail(name, "must be a whole number");
  return std::nullopt;
}

bool Fields::Flag(const char* name) {
  const JsonObject::Value* const value = Take(name);
  if (value == nullptr || value->type == ValueType::kFalse) return false;
  bool flag = value->type == ValueType::kTrue;
  if (!flag && !absl::SimpleAtob(value->text, &flag)) Fail(name, "must be true or false");
  return flag;
}

std::optional<std::span<const JsonObject>> Fields::List(const char* name) {
  const JsonObject::Value* const value = Take(name);
  if (value != nullptr && value->type == ValueType::kList && value->strings.empty())
    return value->items;
  if (value != nullptr) Fail(name, "must be a list of objects");
  return std::nullopt;
}

void Fields::Forbid(const char* name, const char* why) {
  const JsonObject::Value* const value = Take(name);
  if (value == nullptr) return;
  const bool blank = value->text.empty() || value->text == "0" || value->text == "false";
  const bool holds = value->type == ValueType::kTrue || value->type == ValueType::kOther;
  if (blank && !holds && value->items.empty() && value->strings.empty()) return;
  Fail(name, absl::StrCat("is not supported: ", why));
}

absl::Status Fields::Finish() const {
  for (const auto& [name, value] : object_.members()) {
    if (std::ranges::count(taken_, name) > 0) continue;
    return absl::InvalidArgumentError("the field " + Quoted(name) + " is not known here");
  }
  return status_;
}

}  // namespace sigmill::server
