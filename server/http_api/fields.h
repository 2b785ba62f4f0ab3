// Strict reading of a request's JSON: whatever is unknown or ill-typed is an error.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"

namespace sigmill::server {

inline constexpr size_t kHttpBatchItems = 4096;

// An empty body is an empty object, and so is null, which the `vault` command sends for one.
absl::StatusOr<JsonObject> ParseBody(std::string_view body);

// A getter gives nothing for a field that is absent or faulty, and Finish tells the first fault.
// Flags and numbers may come as text, as the `vault` command sends them.
class Fields {
 public:
  explicit Fields(const JsonObject& object) : object_(object) {}

  std::optional<std::string> Text(const char* name);
  std::optional<std::string> Base64(const char* name);
  std::optional<uint32_t> Number(const char* name);
  bool Flag(const char* name);
  std::optional<std::span<const JsonObject>> List(const char* name);

  // For a field that means something in the API, which Sigmill cannot do: it is a fault unless it
  // is empty, zero or false.
  void Forbid(const char* name, const char* why);

  // For one that means nothing for an ML-DSA key.
  void Ignore(const char* name) { Take(name); }

  void Fail(const char* name, const std::string& why);

  // That includes a field which no getter has asked for.
  [[nodiscard]] absl::Status Finish() const;

 private:
  const JsonObject::Value* Take(const char* name);

  const JsonObject& object_;
  std::vector<std::string_view> taken_;
  absl::Status status_;
};

}  // namespace sigmill::server
