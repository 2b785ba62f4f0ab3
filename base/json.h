// Reading shallow JSON objects, and quoting text for JSON.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace sigmill {

// In quotes, and in ASCII alone. Bytes that are not UTF-8 become U+FFFD.
std::string JsonString(std::string_view text);

// The members of one object, without those that are null.
class JsonObject {
 public:
  struct Value {
    enum class Type : uint8_t { kString, kInteger, kTrue, kFalse, kList, kOther };
    Type type = Type::kOther;
    std::string text;                       // a string's contents, or a number's digits
    std::vector<JsonObject> items = {};     // a list's objects
    std::vector<std::string> strings = {};  // its strings, and an empty one for anything else
  };

  // Of the lists that are members. Without items, they are passed over, as is all else that is
  // nested.
  struct Lists {
    size_t items;    // in all
    size_t members;  // of each that is an object
  };

  // A name may not appear twice: parsers differ on which one counts, and so on what was signed.
  static absl::StatusOr<JsonObject> Parse(std::string_view text, Lists most = {});

  [[nodiscard]] const std::map<std::string, Value>& members() const { return members_; }
  [[nodiscard]] const Value* Find(const std::string& name) const;

  // Of all members, also those that are null. It is empty for an item of a list.
  [[nodiscard]] const std::set<std::string>& names() const { return names_; }

  // An error if the member is absent or of another type.
  [[nodiscard]] absl::StatusOr<std::string_view> Text(const std::string& name) const;
  [[nodiscard]] absl::StatusOr<std::string> Base64Bytes(const std::string& name) const;

 private:
  class Collector;

  JsonObject() = default;

  std::map<std::string, Value> members_;
  std::set<std::string> names_;
};

}  // namespace sigmill
