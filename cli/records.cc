#include "cli/records.h"

#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"

namespace sigmill::cli {
namespace {

using Json = nlohmann::json;

absl::Status Invalid(const std::string& why) { return absl::InvalidArgumentError(why); }

std::string Quoted(const std::string& text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

absl::StatusOr<Json> ParseObject(std::string_view line) {
  if (const size_t zero = line.find('\0');
      zero != std::string_view::npos) {  // the parser would stop there
    return Invalid(absl::StrCat("it is not valid JSON, at byte ", zero + 1));
  }
  // Parsers differ on which of two equal names counts, and so would differ on what was signed.
  std::set<std::string> names;
  std::optional<std::string> repeated;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth == 1 && event == Json::parse_event_t::key && !names.insert(value).second) {
      repeated = value;
    }
    return depth <= 1;  // nothing deeper is used
  };
  try {
    Json object = Json::parse(line, watch);
    if (!object.is_object()) return Invalid("it is not a JSON object");
    if (repeated) return Invalid(Quoted(*repeated) + " appears twice");
    return object;
  } catch (const Json::parse_error& error) {
    const bool utf8 = std::string_view(error.what()).find("UTF-8") != std::string_view::npos;
    return Invalid(
        absl::StrCat("it is not valid ", utf8 ? "UTF-8" : "JSON", ", at byte ", error.byte));
  } catch (const Json::out_of_range&) {
    return Invalid("it has a number that is out of range");
  }
}

// Null if it is absent or null.
const Json* Member(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

absl::StatusOr<std::string> Text(const Json& value, const std::string& name) {
  if (!value.is_string()) return Invalid(Quoted(name) + " must be a string");
  return value.get<std::string>();
}

absl::StatusOr<std::string> Base64(const Json& value, const std::string& name) {
  SIGMILL_ASSIGN_OR_RETURN(const std::string text, Text(value, name));
  std::string bytes;
  // The decoder passes over spaces and spare bits, and so would take much plain text too.
  const std::string bare =
      absl::StrReplaceAll(text, {{"\r", ""}, {"\n", ""}, {"+", "-"}, {"/", "_"}});
  if (absl::WebSafeBase64Unescape(bare, &bytes) &&
      absl::WebSafeBase64Escape(bytes) == bare.substr(0, bare.find('='))) {
    return bytes;
  }
  return Invalid(Quoted(name) + " is not base64" +
                 (name == "message" ? R"(; plain text goes in "text")" : ""));
}

// Unknown members are passed over, but not one that was surely meant to change what is signed.
absl::Status CheckNoNearMiss(const Json& object) {
  for (const auto& [name, value] : object.items()) {
    const std::string plain(absl::StripAsciiWhitespace(absl::AsciiStrToLower(name)));
    if (name != "context" && (plain == "context" || plain == "ctx")) {
      return Invalid(Quoted(name) + R"( would be ignored; write "context")");
    }
    if (plain == "prehash") return Invalid(Quoted(name) + " would be ignored; only gRPC takes it");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> Id(const Json& object) {
  const Json* const id = Member(object, "id");
  if (id == nullptr) return std::nullopt;
  if (id->is_string()) return id->get<std::string>();
  if (id->is_number_integer()) return id->dump();
  return Invalid(R"("id" must be a string, or an integer of up to 64 bits)");
}

std::string Line(const std::string& id, const std::string& members, uint32_t key_version = 0) {
  return absl::StrCat(R"({"id":)", Quoted(id), ",", members,
                      key_version == 0 ? "" : absl::StrCat(R"(,"key_version":)", key_version),
                      "}\n");
}

std::string ErrorMember(const absl::Status& fault) {
  return R"("error":)" + Quoted(std::string(fault.message()));
}

}  // namespace

absl::StatusOr<std::optional<std::string>> ReadJsonLine(Input& input) {
  while (true) {
    SIGMILL_ASSIGN_OR_RETURN(std::optional<std::string> line, input.ReadLine());
    if (!line || line->find_first_not_of(" \t\r") != std::string::npos) return line;
  }
}

absl::Status ParseEntry(std::string_view line, Entry& entry) {
  SIGMILL_ASSIGN_OR_RETURN(const Json object, ParseObject(line));
  SIGMILL_ASSIGN_OR_RETURN(const std::optional<std::string> id, Id(object));
  if (id) entry.id = *id;
  SIGMILL_RETURN_IF_ERROR(CheckNoNearMiss(object));
  if (const Json* const context = Member(object, "context")) {
    SIGMILL_ASSIGN_OR_RETURN(entry.context, Text(*context, "context"));
  }
  int payloads = 0;
  for (const std::string name : {"text", "message", "mu"}) {
    const Json* const value = Member(object, name.c_str());
    if (value == nullptr) continue;
    ++payloads;
    entry.is_mu = name == "mu";
    SIGMILL_ASSIGN_OR_RETURN(entry.payload, (name == "text" ? Text : Base64)(*value, name));
  }
  if (payloads != 1) return Invalid(R"(it needs exactly one of "text", "message" and "mu")");
  if (const auto fault = FramingFault(entry.message())) return Invalid(*fault);
  return absl::OkStatus();
}

absl::Status ParseSignatureRecord(std::string_view line, SignatureRecord& record) {
  SIGMILL_ASSIGN_OR_RETURN(const Json object, ParseObject(line));
  SIGMILL_ASSIGN_OR_RETURN(record.id, Id(object));
  if (Member(object, "error") != nullptr) return Invalid("it says that signing failed");
  const Json* const signature = Member(object, "signature");
  if (signature == nullptr) return Invalid(R"(it has no "signature")");
  SIGMILL_ASSIGN_OR_RETURN(record.signature, Base64(*signature, "signature"));
  if (const Json* const version = Member(object, "key_version")) {
    if (!version->is_number_unsigned() || version->get<uint64_t>() > UINT32_MAX) {
      return Invalid(R"("key_version" must be a whole number)");
    }
    record.key_version = *version;
  }
  return absl::OkStatus();
}

std::string SignatureLine(const std::string& id, const std::string& signature,
                          uint32_t key_version) {
  return Line(id, absl::StrCat(R"("signature":")", absl::Base64Escape(signature), "\""),
              key_version);
}

std::string SignatureFileLine(const std::string& id, const std::string& path,
                              uint32_t key_version) {
  return Line(id, R"("signature_file":)" + Quoted(path), key_version);
}

std::string ErrorLine(const std::string& id, const absl::Status& fault) {
  return Line(id, ErrorMember(fault));
}

std::string VerdictLine(const std::string& id, bool valid, const absl::Status& fault) {
  return Line(id, absl::StrCat(R"("valid":)", valid ? "true" : "false",
                               fault.ok() ? "" : "," + ErrorMember(fault)));
}

}  // namespace sigmill::cli
