#include "keys/formats/jwt.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/formats/der.h"
#include "keys/formats/time.h"

namespace sigmill::keys {
namespace {

// A more lenient parser could find a time in it, as when a name appears twice.
bool MayHaveTimes(std::string_view payload) {
  const auto has = [&](const char* name) { return payload.find(name) != std::string_view::npos; };
  return Trimmed(WithoutBom(payload)).starts_with('{') && (has(R"("exp")") || has(R"("nbf")"));
}

// It is one name, or a list of them.
bool NamesAudience(const JsonObject& claims, const std::string& audience) {
  const JsonObject::Value* const named = claims.Find("aud");
  return named != nullptr && !audience.empty() &&
         (claims.Text("aud").value_or("") == audience ||
          std::ranges::count(named->strings, audience) > 0);
}

}  // namespace

absl::StatusOr<absl::Time> TimeOf(const JsonObject& claims, const char* name, absl::Time absent) {
  if (!claims.names().contains(name)) return absent;
  const JsonObject::Value* const value = claims.Find(name);
  double seconds = 0;
  if (value == nullptr || value->type == JsonObject::Value::Type::kString ||
      !absl::SimpleAtod(value->text, &seconds)) {
    return Invalid("the token's " + JsonString(name) + " is not a number");
  }
  return absl::UnixEpoch() + absl::Seconds(seconds);
}

absl::StatusOr<JsonObject> ParseClaims(std::string_view text) {
  if (text.size() > limits::kClaimsBytes) return Invalid("the claims have over 512 KiB");
  if (WithoutBom(text).size() != text.size())
    return Invalid("the claims start with a byte order mark");
  absl::StatusOr<JsonObject> claims = JsonObject::Parse(text);
  SIGMILL_RETURN_IF_ERROR(At("the claims", claims.status()));
  return claims;
}

absl::Status CheckJwtType(std::string_view type) {
  if (type.size() <= limits::kIdBytes && std::ranges::all_of(type, absl::ascii_isprint))
    return absl::OkStatus();
  return Invalid("typ must be printable ASCII, of at most 128 bytes");
}

absl::Status JwtRules::CheckTimes(std::string_view payload, absl::Time now) const {
  const absl::StatusOr<JsonObject> claims = JsonObject::Parse(payload);
  if (!claims.ok()) {
    return MayHaveTimes(payload) ? At("the token's claims", claims.status()) : absl::OkStatus();
  }
  SIGMILL_ASSIGN_OR_RETURN(const absl::Time end, TimeOf(*claims, "exp", absl::InfiniteFuture()));
  SIGMILL_ASSIGN_OR_RETURN(const absl::Time start, TimeOf(*claims, "nbf", absl::InfinitePast()));
  if (now >= end + leeway) return Invalid("the token expired at " + TimeText(end) + " (exp)");
  if (now < start - leeway) {
    return Invalid("the token is not valid before " + TimeText(start) + " (nbf)");
  }
  return absl::OkStatus();
}

absl::Status JwtRules::CheckAll(std::string_view payload, absl::Time now) const {
  const absl::StatusOr<JsonObject> claims =
      JsonObject::Parse(payload, {.items = 65536, .members = 4096});
  SIGMILL_RETURN_IF_ERROR(At("the token's claims", claims.status()));
  SIGMILL_RETURN_IF_ERROR(CheckTimes(payload, now));
  if (const auto named = claims->Text("iss"); issuer && (!named.ok() || *named != *issuer)) {
    return Invalid("the token's issuer is not " + Quoted(*issuer));
  }
  if (audience && !NamesAudience(*claims, *audience)) {
    return Invalid("the token is not for the audience " + Quoted(*audience));
  }
  if (!audience && claims->Find("aud") != nullptr) {
    return Invalid("the token is for a certain audience; name yours with --audience");
  }
  return absl::OkStatus();
}

}  // namespace sigmill::keys
