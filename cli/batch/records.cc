#include "cli/batch/records.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/batch/json_lines.h"
#include "keys/signature_forms.h"

namespace sigmill::cli {
namespace {

using Type = JsonObject::Value::Type;

absl::Status Invalid(const std::string& why) { return absl::InvalidArgumentError(why); }

// A line just as AddSignedLine writes it for an id of digits. A JSON parser takes twice as long
// over the signature as verifying it does.
bool ParseOwnRecord(absl::string_view line, SignatureRecord& record) {
  const auto up_to = [&](char end) {
    const absl::string_view text = line.substr(0, line.find(end));
    line.remove_prefix(text.size());
    return std::string_view(text.data(), text.size());
  };
  const auto digits = [](std::string_view text) {
    return std::ranges::all_of(text, absl::ascii_isdigit);
  };
  if (!absl::ConsumePrefix(&line, R"({"id":")")) return false;
  const std::string_view id = up_to('"');
  if (!digits(id) || !absl::ConsumePrefix(&line, R"(","signature":")")) return false;
  std::optional<std::string> signature = FromBase64(up_to('"'));
  uint32_t version = 0;
  if (absl::ConsumePrefix(&line, R"(","key_version":)")) {
    const std::string number(up_to('}'));
    if (!digits(number) || number.starts_with('0') || !absl::SimpleAtoi(number, &version)) {
      return false;
    }
  } else if (!absl::ConsumePrefix(&line, "\"")) {
    return false;
  }
  if (!signature || !keys::AlgorithmOfSignature(signature->size()) || line != "}") return false;
  record = {std::string(id), SharedBytes(*std::move(signature)), "", version};
  return true;
}

absl::Status SetSignature(std::string_view text, SignatureRecord& record) {
  SIGMILL_ASSIGN_OR_RETURN(std::string bytes, keys::ParseSignature(text));
  record.signature = SharedBytes(std::move(bytes));
  return absl::OkStatus();
}

void EndLine(std::string& out, uint32_t key_version) {
  if (key_version != 0) absl::StrAppend(&out, R"(,"key_version":)", key_version);
  out += "}\n";
}

}  // namespace

absl::Status ParseSignatureRecord(std::string_view line, bool jws, SignatureRecord& record) {
  if (!jws && ParseOwnRecord({line.data(), line.size()}, record)) return absl::OkStatus();
  if (line.find('{') == std::string_view::npos) {
    if (!jws) return SetSignature(line, record);
    record.token = line;
    return absl::OkStatus();
  }
  SIGMILL_ASSIGN_OR_RETURN(const JsonObject object, JsonObject::Parse(line));
  SIGMILL_ASSIGN_OR_RETURN(record.id, IdOf(object, "id"));
  if (object.Find("error") != nullptr) return Invalid("it says that signing failed");
  if (const auto file = object.Text("signature_file"); file.ok()) {
    return Invalid("it is a record, which says that the signature is in " + Quoted(*file));
  }
  if (const JsonObject::Value* const version = object.Find("key_version")) {
    if (version->type != Type::kInteger || !absl::SimpleAtoi(version->text, &record.key_version)) {
      return Invalid(R"("key_version" must be a whole number)");
    }
  }
  if (jws) {
    SIGMILL_ASSIGN_OR_RETURN(record.token, object.Text("jws"));
    return absl::OkStatus();
  }
  if (object.Find("jws") != nullptr) return Invalid("it holds a JWS; give --jws");
  SIGMILL_ASSIGN_OR_RETURN(const std::string_view encoded, object.Text("signature"));
  if (auto bytes = FromBase64(encoded); bytes && keys::AlgorithmOfSignature(bytes->size())) {
    record.signature = SharedBytes(*std::move(bytes));
    return absl::OkStatus();
  }
  return SetSignature(encoded, record);
}

absl::Status ParseLoneToken(std::string_view line, SignatureRecord& record) {
  SIGMILL_RETURN_IF_ERROR(ParseSignatureRecord(line, true, record));
  const absl::StatusOr<JsonObject> object = JsonObject::Parse(line);
  if (!object.ok()) return absl::OkStatus();  // it is bare
  for (const std::string& name : object->names()) {
    if (name != "id" && name != "jws" && name != "key_version") {
      return NotCovered(name, "give the token alone");
    }
  }
  return absl::OkStatus();
}

absl::Status ReadSignatureFile(const std::string& path, bool jws, SignatureRecord& record) {
  const size_t limit = jws ? 2 * Entry::kMaxJwsPayloadBytes : size_t{64} << 10;
  SIGMILL_ASSIGN_OR_RETURN(Input file, Input::Open(path));
  std::string contents;
  SIGMILL_RETURN_IF_ERROR(file.ReadPast(limit, contents));
  if (contents.size() > limit) return Invalid(file.name() + " is far too large for a signature");
  if (WithoutBom(contents).starts_with(R"({")") && !keys::AlgorithmOfSignature(contents.size())) {
    return At(file.name(), ParseSignatureRecord(WithoutBom(contents), jws, record));
  }
  if (jws) {
    record.token = std::move(contents);
    return absl::OkStatus();
  }
  return At(file.name(), SetSignature(contents, record));
}

void AddSignedLine(std::string& out, const std::string& id, Bytes signature, uint32_t key_version) {
  absl::StrAppend(&out, R"({"id":)", JsonString(id), R"(,"signature":")");
  AppendBase64(signature, out);
  out += '"';
  EndLine(out, key_version);
}

void AddTokenLine(std::string& out, const std::string& id, const std::string& token,
                  uint32_t key_version) {
  absl::StrAppend(&out, R"({"id":)", JsonString(id), R"(,"jws":")", token, "\"");
  EndLine(out, key_version);
}

void AddFileLine(std::string& out, const std::string& id, const std::string& path,
                 uint32_t key_version) {
  absl::StrAppend(&out, R"({"id":)", JsonString(id), R"(,"signature_file":)", JsonString(path));
  EndLine(out, key_version);
}

void AddErrorLine(std::string& out, const std::string& id, const absl::Status& fault) {
  absl::StrAppend(&out, R"({"id":)", JsonString(id), R"(,"error":)",
                  JsonString(std::string(fault.message())), "}\n");
}

void AddVerdictLine(std::string& out, const std::string& id, const VerdictRecord& verdict) {
  absl::StrAppend(&out, R"({"id":)", JsonString(id), R"(,"valid":)",
                  verdict.valid ? "true" : "false");
  for (const auto& [name, text] : {std::pair("error", &verdict.error), {"kid", &verdict.kid}}) {
    if (!text->empty()) absl::StrAppend(&out, ",\"", name, "\":", JsonString(*text));
  }
  EndLine(out, verdict.key_version);
}

}  // namespace sigmill::cli
