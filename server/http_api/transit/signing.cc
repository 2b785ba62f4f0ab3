// Transit's sign and verify, and the issuing of tokens.
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/item.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/formats/public_key.h"
#include "server/http_api/fields.h"
#include "server/http_api/transit/handlers.h"

namespace sigmill::server::transit {
namespace {

struct Item {
  absl::Status fault;
  std::string input = {};
  std::optional<std::string> context = {};
  std::string reference = {};
  std::string signature = {};        // the caller's, or the place for ours
  uint32_t version = 0;              // of the caller's
  std::optional<size_t> index = {};  // in the call that verifies it, while that lasts
  bool valid = false;
};

// A request to sign or verify, with one item or a batch.
struct TransitRequest {
  [[nodiscard]] absl::StatusOr<Message> MessageOf(const Item& item) const {
    SIGMILL_RETURN_IF_ERROR(item.fault);
    return Message{kind, AsBytes(item.input), AsBytes(item.context ? *item.context : context),
                   hash};
  }

  // `add` writes the members of an item that has no fault.
  [[nodiscard]] ApiReply Reply(size_t bytes,
                               absl::FunctionRef<void(const Item&, std::string&)> add) const {
    std::string body;
    body.reserve(bytes);
    body.append(kBeforeData).append(batch ? R"({"batch_results":[)" : "");
    for (const Item& item : items) {
      body += &item == items.data() ? "{" : ",{";
      item.fault.ok() ? add(item, body)
                      : void(body += R"("error":)" + JsonString(std::string(item.fault.message())));
      if (!item.fault.ok() && verifying) body += R"(,"valid":false)";
      if (batch) body += R"(,"reference":)" + JsonString(item.reference);
      body += '}';
    }
    body.append(batch ? "]}" : "").append(kAfterData);
    return {200, std::move(body)};
  }

  bool verifying = false;
  KeyName key = {};
  Message::Kind kind = Message::Kind::kPure;
  const PreHash* hash = nullptr;
  std::string context = {};
  bool jws = false;  // signatures are in base64url
  bool batch = false;
  std::vector<Item> items = {};
};

void ReadSignature(Fields& fields, Item& item) {
  const std::vector<std::string> parts =
      absl::StrSplit(fields.Text("signature").value_or(""), absl::MaxSplits(':', 2));
  const bool framed = parts.size() == 3 && parts[0] == "vault" && parts[1].starts_with('v') &&
                      absl::SimpleAtoi(parts[1].substr(1), &item.version) && item.version != 0;
  std::optional<std::string> bytes = framed ? FromBase64(parts[2]) : std::nullopt;
  if (!bytes) return fields.Fail("signature", "must be of the form vault:vN:BASE64");
  item.signature = *std::move(bytes);
}

// What an item may have both by itself and in a batch.
void ReadItem(Fields& fields, bool verifying, Item& item) {
  std::optional<std::string> input = fields.Base64("input");
  if (!input) fields.Fail("input", "is missing");
  item.input = std::move(input).value_or("");
  if (verifying) ReadSignature(fields, item);
}

std::optional<std::string> ReadContext(Fields& fields) {
  fields.Forbid("context", "keys are not derived; ML-DSA's context string is signature_context");
  return fields.Base64("signature_context");
}

absl::Status ReadForm(const Path& path, Fields& fields, TransitRequest& asked) {
  const std::string hash = fields.Text("hash_algorithm").value_or(path.detail);
  if (!path.detail.empty() && hash != path.detail) {
    return absl::InvalidArgumentError("the path and hash_algorithm name different hashes");
  }
  // Clients send a hash with every request. ML-DSA hashes the input itself, so it means nothing
  // unless that is a digest. To sign a mu as a message would give a wrong signature.
  if (!fields.Flag("prehashed")) {
    return hash != "mldsa-mu" ? absl::OkStatus()
                              : absl::InvalidArgumentError("mldsa-mu goes only with prehashed");
  }
  if (hash == "none") return absl::InvalidArgumentError("prehashed needs a hash_algorithm");
  asked.kind = hash == "mldsa-mu" ? Message::Kind::kMu : Message::Kind::kPreHashed;
  if (asked.kind == Message::Kind::kMu) return absl::OkStatus();
  SIGMILL_ASSIGN_OR_RETURN(asked.hash,
                           FindPreHash(hash.empty() ? "SHA2-256" : absl::AsciiStrToUpper(hash)));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<TransitRequest>> ReadRequest(const Path& path,
                                                            const HttpRequest& request,
                                                            bool verifying) {
  SIGMILL_ASSIGN_OR_RETURN(const JsonObject body, ParseBody(request.body));
  Fields fields(body);
  auto asked = std::make_shared<TransitRequest>(verifying, KeyName{path.key});
  if (fields.Text("name").value_or(path.key) != path.key) fields.Fail("name", "is not the path's");
  if (!verifying) asked->key.version = fields.Number("key_version").value_or(0);
  SIGMILL_RETURN_IF_ERROR(ReadForm(path, fields, *asked));
  asked->context = ReadContext(fields).value_or("");
  const std::string marshaling = fields.Text("marshaling_algorithm").value_or("asn1");
  asked->jws = marshaling == "jws";
  if (!asked->jws && marshaling != "asn1")
    fields.Fail("marshaling_algorithm", "must be asn1 or jws");
  for (const char* name : {"signature_algorithm", "salt_length"}) fields.Ignore(name);  // RSA's

  const auto batch = fields.List("batch_input");
  asked->batch = batch.has_value();
  if (!batch) {
    ReadItem(fields, verifying, asked->items.emplace_back());
  } else {
    if (batch->empty()) fields.Fail("batch_input", "is empty");
    for (const char* name : {"input", "signature"}) fields.Forbid(name, "batch_input is there too");
    asked->items.reserve(batch->size());
    for (const JsonObject& given : *batch) {
      Fields own(given);
      Item& item = asked->items.emplace_back();
      ReadItem(own, verifying, item);
      item.context = ReadContext(own);
      item.reference = own.Text("reference").value_or("");
      if (item.reference.size() > limits::kIdBytes) {
        item.reference.clear();
        own.Fail("reference", absl::StrCat("may have ", limits::kIdBytes, " bytes at most"));
      }
      item.fault = own.Finish();
    }
  }
  SIGMILL_RETURN_IF_ERROR(fields.Finish());
  return asked;
}

// Each signature names its version, and each version takes a call of its own.
Handled VerifyUnder(const std::shared_ptr<TransitRequest>& asked, std::set<uint32_t> versions,
                    bool first, Call& call, const HttpRequest& /*request*/) {
  const uint32_t version = versions.extract(versions.begin()).value();
  SIGMILL_ASSIGN_OR_RETURN(Verifying* const verifying,
                           call.AdmitVerifying({asked->key.name, version}, asked->items.size()));
  size_t added = 0;
  for (Item& item : asked->items) {
    if (item.fault.ok() ? item.version != version : !first) continue;
    item.fault = verifying->Add(asked->MessageOf(item), AsBytes(item.signature));
    if (item.fault.ok()) item.index = added++;
  }
  if (!asked->batch) SIGMILL_RETURN_IF_ERROR(asked->items[0].fault);
  return [asked, versions, verifying]() -> ApiReply {
    for (Item& item : asked->items) {
      if (const auto index = std::exchange(item.index, {})) item.valid = verifying->valid(*index);
    }
    if (!versions.empty())
      return {.next_handler = std::bind_front(VerifyUnder, asked, versions, false)};
    return asked->Reply(0, [](const Item& item, std::string& body) {
      body += item.valid ? R"("valid":true)" : R"("valid":false)";
    });
  };
}

}  // namespace

Handled Sign(const Path& path, Call& call, const HttpRequest& request) {
  constexpr size_t kBytesAroundSignature = 128;
  SIGMILL_ASSIGN_OR_RETURN(const std::shared_ptr<TransitRequest> asked,
                           ReadRequest(path, request, false));
  const size_t count = asked->items.size();
  SIGMILL_ASSIGN_OR_RETURN(Signing* const signing, call.AdmitSigning(asked->key, false, count));
  const size_t raw_bytes = count * SignatureBytes(signing->algorithm());
  const size_t reply_bytes = raw_bytes / 3 * 4 + (count + 2) * kBytesAroundSignature;
  if (count > 1) SIGMILL_RETURN_IF_ERROR(call.CheckRoom(*signing, raw_bytes + reply_bytes));
  signing->Reserve(count);
  for (Item& item : asked->items) item.fault = signing->Add(asked->MessageOf(item), item.signature);
  if (!asked->batch) SIGMILL_RETURN_IF_ERROR(asked->items[0].fault);
  return [asked, reply_bytes, version = signing->key().version] {
    const std::string start =
        absl::StrCat(R"("key_version":)", version, R"(,"signature":"vault:v)", version, ":");
    return asked->Reply(reply_bytes, [&](const Item& item, std::string& body) {
      const Bytes signature = AsBytes(item.signature);
      body += start;
      asked->jws ? void(body += Base64Url(signature)) : AppendBase64(signature, body);
      body += '"';
    });
  };
}

// The body is the claims themselves, so that they are signed as they were written.
Handled SignJwt(const Path& path, Call& call, const HttpRequest& request) {
  KeyName key = {path.key};
  if (!path.detail.empty() && !absl::SimpleAtoi(path.detail, &key.version)) {
    return absl::InvalidArgumentError("the version must be a number");
  }
  SIGMILL_ASSIGN_OR_RETURN(Issuing* const issuing,
                           call.AdmitIssuing(key, std::string(request.Header("sigmill-typ")), 1));
  SIGMILL_RETURN_IF_ERROR(issuing->AddClaims(request.body));
  return [issuing] {
    return WithData({{"token", issuing->Token(0)},
                     {"key_version", issuing->key().version},
                     {"kid", issuing->key().kid}});
  };
}

Handled Verify(const Path& path, Call& call, const HttpRequest& request) {
  SIGMILL_ASSIGN_OR_RETURN(const std::shared_ptr<TransitRequest> asked,
                           ReadRequest(path, request, true));
  // A version that cannot be used fails only its own items, unless there is no other.
  std::set<uint32_t> versions;
  uint32_t refused = 0;
  for (Item& item : asked->items) {
    if (!item.fault.ok()) continue;
    item.fault = call.access().ToUse(Permission::kVerify, {path.key, item.version}).status();
    item.fault.ok() ? void(versions.insert(item.version)) : void(refused = item.version);
  }
  if (versions.empty()) versions = {refused};
  return VerifyUnder(asked, versions, true, call, request);
}

}  // namespace sigmill::server::transit
