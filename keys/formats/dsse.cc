#include "keys/formats/dsse.h"

#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/formats/der.h"
#include "keys/formats/pem.h"
#include "keys/formats/signature_forms.h"

namespace sigmill::keys {
namespace {

std::string UpToLength(const std::string& type) {
  return absl::StrCat("DSSEv1 ", type.size(), " ", type, " ");
}

absl::StatusOr<Jws> PartsOf(std::string_view text) {
  SIGMILL_ASSIGN_OR_RETURN(const JsonObject envelope,
                           JsonObject::Parse(text, {.items = 256, .members = 16}));
  Jws parts;
  SIGMILL_ASSIGN_OR_RETURN(parts.payload_type, envelope.Text("payloadType"));
  SIGMILL_ASSIGN_OR_RETURN(parts.payload, envelope.Base64Bytes("payload"));
  const JsonObject::Value* const signatures = envelope.Find("signatures");
  if (signatures == nullptr) return Invalid(R"(it has no "signatures")");
  for (const JsonObject& each : signatures->items) {
    std::string signature = each.Base64Bytes("sig").value_or("");
    if (!AlgorithmOfSignature(signature.size())) continue;
    if (!parts.signature.empty())
      return Invalid("it has several ML-DSA signatures; keep the one to check");
    parts.signature = std::move(signature);
  }
  if (parts.signature.empty()) return Invalid("it has no ML-DSA signature");
  parts.signing_input = DsseSigningInput(parts.payload_type, AsBytes(parts.payload));
  return parts;
}

}  // namespace

std::string DsseSigningInput(const std::string& type, Bytes payload) {
  return absl::StrCat(UpToLength(type), payload.size(), " ").append(AsText(payload));
}

std::string DsseEnvelope(const std::string& type, std::string_view signing_input,
                         const std::string& kid, Bytes signature) {
  const std::string_view payload =
      signing_input.substr(signing_input.find(' ', UpToLength(type).size()) + 1);
  return absl::StrCat(R"({"payloadType":)", JsonString(type), R"(,"payload":")",
                      Base64(AsBytes(payload)), R"(","signatures":[{"keyid":")", kid,
                      R"(","sig":")", Base64(signature), R"("}]})");
}

absl::StatusOr<Jws> ParseDsse(std::string_view envelope) {
  SIGMILL_RETURN_IF_ERROR(CheckNotWide(AsBytes(envelope)));
  absl::StatusOr<Jws> parts = PartsOf(envelope);
  SIGMILL_RETURN_IF_ERROR(At("the DSSE envelope", parts.status()));
  return parts;
}

}  // namespace sigmill::keys
