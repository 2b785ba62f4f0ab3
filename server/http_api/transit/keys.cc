// Transit's reading, listing, creating and rotating of keys.
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/formats/public_key.h"
#include "keys/formats/time.h"
#include "server/http_api/fields.h"
#include "server/http_api/transit/handlers.h"

namespace sigmill::server::transit {
namespace {

// In base64, as a value and as text.
constexpr size_t kBytesToExport = kBytesToDescribe + 3 * MlDsa87::kPublicKeyBytes;

std::string ParameterSet(Algorithm algorithm) { return std::string(Name(algorithm).substr(7)); }

Data Describe(const keys::KeySummary& key, const keys::Key* with_public_keys) {
  Data data = {{"name", key.name},
               {"type", "ml-dsa"},
               {"latest_version", key.signing.value_or(0)},
               {"keys", Data::object()},
               {"supports_signing", true}};
  for (const char* name : {"supports_encryption", "supports_decryption", "supports_derivation",
                           "derived", "exportable", "allow_plaintext_backup", "deletion_allowed"}) {
    data[name] = false;
  }
  for (const keys::KeySummary::Version& version : key.versions) {
    if (!version.algorithm || version.state == "disabled") continue;
    Data& json = data["keys"][std::to_string(version.number)];
    json["name"] = absl::AsciiStrToLower(std::string(Name(*version.algorithm)));
    json["kid"] = version.kid;
    if (version.created) json["creation_time"] = keys::TimeText(*version.created);
    if (with_public_keys != nullptr) {
      json["public_key"] = Base64(with_public_keys->versions.at(version.number).public_key->bytes);
    }
    if (version.state != "staged") data["parameter_set"] = ParameterSet(*version.algorithm);
    data.emplace("min_decryption_version", version.number);
  }
  return data;
}

Handled Change(Call& call, keys::Change change) {
  SIGMILL_ASSIGN_OR_RETURN(const keys::Changed* const changed, call.AdmitChange(std::move(change)));
  return [changed] { return WithData(Describe(changed->key, nullptr)); };
}

}  // namespace

// A token need not be UTF-8.
ApiReply WithData(const Data& data) {
  const std::string text = data.dump(-1, ' ', false, Data::error_handler_t::replace);
  return {200, absl::StrCat(std::string(kBeforeData), text, std::string(kAfterData))};
}

Handled ReadKey(const Path& path, Call& call, const HttpRequest& /*request*/) {
  SIGMILL_ASSIGN_OR_RETURN(const keys::Key* const key,
                           call.AdmitWholeKey(Permission::kPublicKey, path.key));
  return BuildReply(call, key->size() * kBytesToExport, [&call, key, name = path.key] {
    return WithData(Describe(*keys::KeySummary::Of(*call.access().state().keys, name), key));
  });
}

// Only OpenBao has formats, so whoever asks for one gets its name for the type.
Handled ExportPublicKey(const Path& path, Call& call, const HttpRequest& /*request*/) {
  const std::string& format = path.format;
  if (!format.empty() && format != "raw" && format != "der" && format != "pem") {
    return absl::InvalidArgumentError("the format must be raw, der or pem");
  }
  std::vector<uint32_t> numbers = {0};
  if (path.detail.empty()) {
    SIGMILL_ASSIGN_OR_RETURN(const keys::Key* const key,
                             call.AdmitWholeKey(Permission::kPublicKey, path.key));
    if (!key->enabled().empty()) numbers = key->enabled();
  } else if (path.detail != "latest" &&
             !absl::SimpleAtoi(absl::StripPrefix(path.detail, "v"), numbers.data())) {
    return absl::InvalidArgumentError("the version must be a number, or latest");
  }
  KeyVersions versions;
  for (const uint32_t number : numbers) {
    SIGMILL_ASSIGN_OR_RETURN(versions.emplace_back(), call.AdmitPublicKey({path.key, number}));
  }
  return BuildReply(call, versions.size() * kBytesToExport, [path, versions] {
    const std::string set = ParameterSet(versions.back()->public_key->algorithm);
    Data data = {{"name", path.key}, {"type", path.format.empty() ? "ml-dsa" : "mldsa-" + set}};
    for (const keys::KeyVersion* const version : versions) {
      const PublicKey& key = *version->public_key;
      data["kids"][std::to_string(version->version)] = version->kid;
      data["keys"][std::to_string(version->version)] =
          path.format == "pem"   ? keys::PublicKeyPem(key)
          : path.format == "der" ? Base64(AsBytes(keys::PublicKeyDer(key)))
                                 : Base64(key.bytes);
    }
    return WithData(data);
  });
}

Handled ListKeys(const Path& /*path*/, Call& call, const HttpRequest& /*request*/) {
  const std::vector<const Call::Listed*> visible = call.AdmitListing();
  return BuildReply(call, visible.size() * kBytesToDescribe, [visible] {
    Data names = Data::array();
    for (const Call::Listed* listed : visible) names.push_back(listed->first);
    return WithData({{"keys", std::move(names)}});
  });
}

// Vault says ml-dsa and a parameter_set, and OpenBao mldsa-65.
Handled CreateKey(const Path& path, Call& call, const HttpRequest& request) {
  SIGMILL_ASSIGN_OR_RETURN(const JsonObject body, ParseBody(request.body));
  Fields fields(body);
  const std::string type = fields.Text("type").value_or("ml-dsa");
  const std::optional<uint32_t> set = fields.Number("parameter_set");
  keys::Change change = {.kind = keys::Change::Kind::kCreate, .name = path.key, .if_absent = true};
  for (const Algorithm each : kAlgorithms) {
    const std::string own = ParameterSet(each);
    if (type == "ml-dsa" ? own == std::to_string(set.value_or(65))
                         : type == "mldsa-" + own && !set) {
      change.algorithm = each;
    }
  }
  if (!change.algorithm) {
    fields.Fail("type", "must be ml-dsa with a parameter_set of 44, 65 or 87, or such as mldsa-65");
  }
  for (const char* name : {"derived", "convergent_encryption", "key_size"})
    fields.Forbid(name, "it is for other types");
  for (const char* name : {"exportable", "allow_plaintext_backup"})
    fields.Forbid(name, "no private key leaves");
  fields.Forbid("auto_rotate_period", "schedule `sigmill key rotate --if-older-than`");
  SIGMILL_RETURN_IF_ERROR(fields.Finish());
  return Change(call, std::move(change));
}

Handled RotateKey(const Path& path, Call& call, const HttpRequest& request) {
  SIGMILL_ASSIGN_OR_RETURN(const JsonObject body, ParseBody(request.body));
  SIGMILL_RETURN_IF_ERROR(Fields(body).Finish());
  return Change(call, {.kind = keys::Change::Kind::kRotate,
                       .name = path.key,
                       .request_id = std::string(request.Header("idempotency-key")),
                       .must_be_enabled = true});
}

}  // namespace sigmill::server::transit
