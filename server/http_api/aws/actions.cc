#include "server/http_api/aws/actions.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/formats/public_key.h"

namespace sigmill::server::aws {
namespace {

using Output = nlohmann::ordered_json;

constexpr char kSigningAlgorithm[] = "ML_DSA_SHAKE_256";
constexpr size_t kRawBytes = 4096;

absl::Status Refuse(absl::string_view type, const std::string& why) {
  absl::Status status = absl::InvalidArgumentError(why);
  status.SetPayload(kErrorType, absl::Cord(type));
  return status;
}

MakeReply Replying(const Output& output) {
  return [text = output.dump()] { return ApiReply{200, text}; };
}

// In AWS an ARN stands for one key pair for ever, so ours name the version.
std::string KeyArn(const std::string& arn, const std::string& name, uint32_t version) {
  return absl::StrCat(arn, "key/", name, version == 0 ? "" : absl::StrCat(":v", version));
}

absl::StatusOr<KeyName> ParseKeyId(const std::string& id) {
  absl::string_view rest = id;
  if (id.starts_with("arn:")) {
    const std::vector<absl::string_view> parts = absl::StrSplit(id, absl::MaxSplits(':', 5));
    rest = parts.back();
    if (parts.size() != 6 || parts[2] != "kms" ||
        !(absl::ConsumePrefix(&rest, "key/") || absl::StartsWith(rest, "alias/"))) {
      return Refuse("InvalidArnException", Quoted(id) + " is not the ARN of a key or an alias");
    }
  }
  const std::vector<std::string> parts =
      absl::StrSplit(absl::StripPrefix(rest, "alias/"), absl::MaxSplits(":v", 1));
  KeyName key = {parts[0]};
  if (parts.size() == 1 || (absl::SimpleAtoi(parts[1], &key.version) && key.version != 0))
    return key;
  return absl::NotFoundError(Quoted(id) + " names no version");
}

// The last field of most actions to be read.
absl::StatusOr<KeyName> FinishWithKey(Fields& fields) {
  const std::string id = fields.Text("KeyId").value_or("");
  if (id.empty()) fields.Fail("KeyId", "is missing");
  fields.Forbid("GrantTokens", "permissions are in the server's configuration");
  SIGMILL_RETURN_IF_ERROR(fields.Finish());
  return ParseKeyId(id);
}

// What Sign and Verify share.
struct Subject {
  static absl::StatusOr<std::shared_ptr<Subject>> Read(Fields& fields) {
    auto subject = std::make_shared<Subject>();
    subject->bytes = fields.Base64("Message").value_or("");
    if (subject->bytes.empty() || subject->bytes.size() > kRawBytes) {
      fields.Fail("Message", absl::StrCat("must have from 1 to ", kRawBytes, " bytes"));
    }
    const std::string type = fields.Text("MessageType").value_or("RAW");
    subject->mu = type == "EXTERNAL_MU";
    if (!subject->mu && type != "RAW")
      fields.Fail("MessageType", "must be RAW or EXTERNAL_MU for ML-DSA");
    const std::optional<std::string> algorithm = fields.Text("SigningAlgorithm");
    if (!algorithm) fields.Fail("SigningAlgorithm", "is missing");
    fields.Forbid("DryRun", "leave it out");
    SIGMILL_ASSIGN_OR_RETURN(subject->key, FinishWithKey(fields));
    if (algorithm == kSigningAlgorithm) return subject;
    return Refuse("InvalidKeyUsageException",
                  absl::StrCat("the only SigningAlgorithm is ", kSigningAlgorithm));
  }

  [[nodiscard]] Message message() const {
    return mu ? Message::Mu(AsBytes(bytes)) : Message::Pure(AsBytes(bytes));
  }

  KeyName key;
  std::string bytes;
  bool mu = false;
  std::string signature;
};

Output KindOf(const keys::KeyVersion& key) {
  std::string spec(Name(key.public_key->algorithm));
  std::ranges::replace(spec, '-', '_');
  return {{"KeySpec", spec},
          {"CustomerMasterKeySpec", spec},
          {"KeyUsage", "SIGN_VERIFY"},
          {"SigningAlgorithms", Output::array({kSigningAlgorithm})}};
}

// A marker is the last name of the page before.
absl::StatusOr<MakeReply> Page(Call& call, Fields& fields, const char* list, uint32_t usual_limit,
                               const std::string& only,
                               const std::function<Output(const Call::Listed&)>& entry) {
  const uint32_t limit = fields.Number("Limit").value_or(usual_limit);
  if (limit < 1 || limit > 1000) fields.Fail("Limit", "must be from 1 to 1000");
  const std::optional<std::string> marker = fields.Text("Marker");
  SIGMILL_RETURN_IF_ERROR(fields.Finish());
  if (marker && !(marker->starts_with("after/") && keys::CheckKeyName(marker->substr(6)).ok())) {
    return Refuse("InvalidMarkerException", "the Marker is not from this server");
  }
  std::vector<const Call::Listed*> keys = call.AdmitListing(marker ? marker->substr(6) : "");
  std::erase_if(keys, [&](const auto* key) { return !only.empty() && key->first != only; });
  Output output = {{list, Output::array()}, {"Truncated", keys.size() > limit}};
  if (keys.size() > limit) {
    keys.resize(limit);
    output["NextMarker"] = "after/" + keys.back()->first;
  }
  return BuildReply(call, keys.size() * kBytesToDescribe, [=]() mutable {
    for (const Call::Listed* key : keys) output[list].push_back(entry(*key));
    return ApiReply{200, output.dump()};
  });
}

}  // namespace

absl::StatusOr<MakeReply> Sign(Call& call, Fields& fields, const std::string& arn) {
  SIGMILL_ASSIGN_OR_RETURN(const auto subject, Subject::Read(fields));
  SIGMILL_ASSIGN_OR_RETURN(Signing* const signing, call.AdmitSigning(subject->key, false, 1));
  SIGMILL_RETURN_IF_ERROR(signing->Add(subject->message(), subject->signature));
  return [subject, id = KeyArn(arn, subject->key.name, signing->key().version)] {
    return ApiReply{200, absl::StrCat(R"({"KeyId":)", JsonString(id), R"(,"SigningAlgorithm":")",
                                      kSigningAlgorithm, R"(","Signature":")",
                                      Base64(AsBytes(subject->signature)), R"("})")};
  };
}

absl::StatusOr<MakeReply> Verify(Call& call, Fields& fields, const std::string& arn) {
  std::string signature = fields.Base64("Signature").value_or("");
  if (signature.empty()) fields.Fail("Signature", "is missing");
  SIGMILL_ASSIGN_OR_RETURN(const auto subject, Subject::Read(fields));
  subject->signature = std::move(signature);
  SIGMILL_ASSIGN_OR_RETURN(Verifying* const verifying, call.AdmitVerifying(subject->key, 1));
  SIGMILL_RETURN_IF_ERROR(verifying->Add(subject->message(), AsBytes(subject->signature)));
  return [subject, verifying, arn] {
    if (!verifying->valid(0))
      return ErrorReply(400, "KMSInvalidSignatureException", "the signature is not valid");
    const std::string id = KeyArn(arn, subject->key.name, verifying->version(0));
    return Replying(
        {{"KeyId", id}, {"SignatureValid", true}, {"SigningAlgorithm", kSigningAlgorithm}})();
  };
}

absl::StatusOr<MakeReply> GetPublicKey(Call& call, Fields& fields, const std::string& arn) {
  SIGMILL_ASSIGN_OR_RETURN(const KeyName name, FinishWithKey(fields));
  SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* const key, call.AdmitPublicKey(name));
  Output output = KindOf(*key);
  output["KeyId"] = KeyArn(arn, key->name, key->version);
  output["PublicKey"] = Base64(AsBytes(keys::PublicKeyDer(*key->public_key)));
  return Replying(output);
}

absl::StatusOr<MakeReply> DescribeKey(Call& call, Fields& fields, const std::string& arn) {
  SIGMILL_ASSIGN_OR_RETURN(const KeyName name, FinishWithKey(fields));
  SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* const key, call.AdmitDescribing(name));
  Output json = KindOf(*key);
  json.update(
      {{"AWSAccountId", std::vector<std::string>(absl::StrSplit(arn, ':')).at(4)},
       {"KeyId", name.version == 0 ? key->name : absl::StrCat(key->name, ":v", key->version)},
       {"Arn", KeyArn(arn, key->name, key->version)},
       {"Enabled", !key->disabled && !key->marks.staged},
       {"KeyState", key->disabled       ? "Disabled"
                    : key->marks.staged ? "Creating"
                                        : "Enabled"},
       {"Description", ""},
       {"Origin", "AWS_KMS"},
       {"KeyManager", "CUSTOMER"},
       {"MultiRegion", false}});
  if (key->created) json["CreationDate"] = absl::ToUnixSeconds(*key->created);
  return Replying({{"KeyMetadata", json}});
}

absl::StatusOr<MakeReply> ListKeys(Call& call, Fields& fields, const std::string& arn) {
  return Page(call, fields, "Keys", 100, "", [arn](const Call::Listed& key) {
    return Output{{"KeyId", key.first},
                  {"KeyArn", KeyArn(arn, key.first, key.second.current_number())}};
  });
}

absl::StatusOr<MakeReply> ListAliases(Call& call, Fields& fields, const std::string& arn) {
  KeyName only;
  if (const std::optional<std::string> id = fields.Text("KeyId")) {
    SIGMILL_ASSIGN_OR_RETURN(only, ParseKeyId(*id));
    SIGMILL_RETURN_IF_ERROR(call.AdmitDescribing(only.name).status());
  }
  return Page(call, fields, "Aliases", 50, only.name, [arn](const Call::Listed& key) {
    const std::string alias = "alias/" + key.first;
    return Output{{"AliasName", alias}, {"AliasArn", arn + alias}, {"TargetKeyId", key.first}};
  });
}

}  // namespace sigmill::server::aws
