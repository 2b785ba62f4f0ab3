#include "base/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"

namespace sigmill {

using Json = nlohmann::json;

// Takes the parser's events. It builds no tree, so nesting costs neither stack nor much memory.
class JsonObject::Collector final : public nlohmann::json_sax<Json> {
 public:
  using Type = Value::Type;

  Collector(JsonObject& object, Lists most) : object_(object), most_(most) {}

  bool null() override { return depth_ == kInObject || in_item() || Take(Type::kOther); }
  bool boolean(bool value) override { return Take(value ? Type::kTrue : Type::kFalse); }
  bool binary(binary_t& /*value*/) override { return Take(Type::kOther); }
  bool string(string_t& value) override { return Take(Type::kString, std::move(value)); }
  bool number_integer(int64_t n) override { return Take(Type::kInteger, std::to_string(n)); }
  bool number_unsigned(uint64_t n) override { return Take(Type::kInteger, std::to_string(n)); }
  bool number_float(double /*value*/, const string_t& digits) override {
    return Take(digits.find_first_of(".eE") == std::string::npos ? Type::kInteger : Type::kOther,
                digits);
  }
  bool start_object(size_t /*size*/) override {
    if (depth_ == 0) return In();
    if (!in_list()) return Take(Type::kOther) && In();
    list_->items.push_back({});
    item_ = &list_->items.back();
    of_item_ = {};
    return CountItem() && In();
  }
  bool start_array(size_t /*size*/) override {
    if (depth_ == 0) return Fail("it is an array, not a JSON object");
    if (depth_ != kInObject || most_.items == 0) return Take(Type::kOther) && In();
    list_ = &(object_.members_[own_.name] = {Type::kList, {}});
    return In();
  }
  bool end_object() override { return Out(); }
  bool end_array() override { return Out(); }

  bool key(string_t& name) override {
    if (depth_ != kInObject && !in_item()) return true;
    Names& names = in_item() ? of_item_ : own_;
    names.name = name;
    if (names.seen.size() == (in_item() ? most_.members : kMaxMembers)) {
      return Fail("it has too many members");
    }
    return names.seen.insert(name).second ||
           Fail(JsonString(name.substr(0, 64)) + " appears twice");
  }

  bool parse_error(size_t byte, const string_t& /*token*/, const Json::exception& error) override {
    const std::string_view what = error.what();
    if (what.starts_with("[json.exception.out_of_range")) {
      return Fail("it has a number that is out of range");
    }
    const bool utf8 = what.find("ill-formed UTF-8") != std::string_view::npos;
    return Fail(absl::StrCat("it is not valid ", utf8 ? "UTF-8" : "JSON", ", at byte ", byte));
  }

  absl::Status Finish() {
    object_.names_ = std::move(own_.seen);
    return status_;
  }

 private:
  static constexpr size_t kMaxMembers = 4096;
  static constexpr int64_t kInObject = 1;
  static constexpr int64_t kInList = 2;

  struct Names {
    std::set<std::string> seen;
    std::string name;  // the last
  };

  [[nodiscard]] bool in_list() const { return list_ != nullptr && depth_ == kInList; }
  [[nodiscard]] bool in_item() const { return item_ != nullptr && depth_ == kInList + 1; }
  bool In() { return ++depth_ > 0; }
  bool Out() {
    if (--depth_ == kInList) item_ = nullptr;
    if (depth_ == kInObject) list_ = nullptr;
    return true;
  }
  bool Fail(const std::string& why) {
    status_ = absl::InvalidArgumentError(why);
    return false;
  }
  bool CountItem() {
    return items_++ < most_.items ||
           Fail(absl::StrCat(JsonString(own_.name.substr(0, 64)), " has over ", most_.items,
                             " items; split it"));
  }
  bool Take(Type type, std::string text = {}) {
    if (depth_ == 0) return Fail("it is not a JSON object");
    if (in_list()) {
      list_->strings.push_back(type == Type::kString ? std::move(text) : "");
      return CountItem();
    }
    if (depth_ == kInObject) {
      object_.members_[own_.name] = {type, std::move(text)};
    } else if (in_item()) {
      item_->members_[of_item_.name] = {type, std::move(text)};
    }
    return true;
  }

  JsonObject& object_;
  const Lists most_;
  Value* list_ = nullptr;
  JsonObject* item_ = nullptr;
  size_t items_ = 0;
  Names own_;
  Names of_item_;
  int64_t depth_ = 0;
  absl::Status status_;
};

std::string JsonString(std::string_view text) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, plain)) return std::string("\"").append(text).append("\"");
  return Json(text).dump(-1, ' ', true, Json::error_handler_t::replace);
}

absl::StatusOr<JsonObject> JsonObject::Parse(std::string_view text, Lists most) {
  // The parser would take a zero for the end.
  if (const size_t zero = text.find('\0'); zero != std::string_view::npos) {
    return absl::InvalidArgumentError(absl::StrCat("it is not valid JSON, at byte ", zero + 1));
  }
  JsonObject object;
  Collector collector(object, most);
  Json::sax_parse(text, &collector);
  SIGMILL_RETURN_IF_ERROR(collector.Finish());
  return object;
}

const JsonObject::Value* JsonObject::Find(const std::string& name) const {
  const auto found = members_.find(name);
  return found == members_.end() ? nullptr : &found->second;
}

absl::StatusOr<std::string_view> JsonObject::Text(const std::string& name) const {
  const Value* const value = Find(name);
  if (value == nullptr) return absl::InvalidArgumentError("it has no " + JsonString(name));
  if (value->type == Value::Type::kString) return value->text;
  return absl::InvalidArgumentError(JsonString(name) + " must be a string");
}

absl::StatusOr<std::string> JsonObject::Base64Bytes(const std::string& name) const {
  SIGMILL_ASSIGN_OR_RETURN(const std::string_view text, Text(name));
  if (std::optional<std::string> bytes = FromBase64(text)) return *std::move(bytes);
  return absl::InvalidArgumentError(JsonString(name) + " is not base64");
}

}  // namespace sigmill
