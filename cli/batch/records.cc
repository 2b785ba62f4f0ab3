#include "cli/batch/records.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/batch/json_lines.h"
#include "keys/formats/signature_forms.h"

namespace sigmill::cli {
namespace {

using Type = JsonObject::Value::Type;

absl::Status Invalid(const std::string& why) { return absl::InvalidArgumentError(why); }

// The JSON parser would take twice as long over a signature as verifying it does. So in a flat
// object, one in base64 goes straight into the record, and the parser gets the rest of the line.
absl::StatusOr<JsonObject> ParseAroundSignature(std::string_view line, SignatureRecord& record) {
  constexpr std::string_view kBefore = R"(,"signature":")";
  const size_t name = line.find(kBefore);
  if (name == std::string_view::npos || line.find('{', 1) != std::string_view::npos)
    return JsonObject::Parse(line);
  const size_t start = name + kBefore.size();
  const std::string_view text = line.substr(start, line.find('"', start) - start);
  std::optional<std::string> bytes = FromBase64(text);
  if (!bytes || !keys::AlgorithmOfSignature(bytes->size())) return JsonObject::Parse(line);
  auto object = JsonObject::Parse(
      std::string(line.substr(0, start)).append(line.substr(start + text.size())));
  if (!object.ok()) return JsonObject::Parse(line);  // for the place of the fault
  record.signature = SharedBytes(*std::move(bytes));
  return object;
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
  if (line.find('{') == std::string_view::npos) {
    if (!jws) return SetSignature(line, record);
    record.token = line;
    return absl::OkStatus();
  }
  SIGMILL_ASSIGN_OR_RETURN(const JsonObject object, ParseAroundSignature(line, record));
  if (object.Find("payloadType") != nullptr) {
    record.token = line;
    return jws ? absl::OkStatus() : Invalid("it is a DSSE envelope; give --dsse");
  }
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
  if (!record.signature.view().empty()) return absl::OkStatus();
  SIGMILL_ASSIGN_OR_RETURN(const std::string_view encoded, object.Text("signature"));
  return SetSignature(encoded, record);
}

absl::Status ParseLoneToken(std::string_view line, SignatureRecord& record) {
  SIGMILL_RETURN_IF_ERROR(ParseSignatureRecord(line, true, record));
  const absl::StatusOr<JsonObject> object = JsonObject::Parse(line);
  if (!object.ok() || object->Find("payloadType") != nullptr)
    return absl::OkStatus();  // it is bare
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
