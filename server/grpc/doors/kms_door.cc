#include <boost/crc.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "keys/formats/public_key.h"
#include "kms/service.grpc.pb.h"
#include "server/grpc/doors/doors.h"
#include "server/grpc/unary_rpc.h"

namespace sigmill::server {
namespace {

namespace kms = google::cloud::kms::v1;
using Version = kms::CryptoKeyVersion;

absl::StatusOr<KeyName> ParseName(const std::string& name, bool with_version) {
  constexpr size_t kMaxNameBytes = 1024;
  constexpr const char* kKinds[] = {"projects", "locations", "keyRings", "cryptoKeys",
                                    "cryptoKeyVersions"};
  const std::vector<std::string> parts = absl::StrSplit(name.substr(0, kMaxNameBytes), '/');
  bool good = name.size() <= kMaxNameBytes && parts.size() == (with_version ? 10 : 8);
  for (size_t i = 0; good && i < parts.size(); i += 2) {
    good = parts[i] == kKinds[i / 2] && !parts[i + 1].empty();
  }
  KeyName resource;
  if (good && with_version) {
    good = absl::SimpleAtoi(parts[9], &resource.version) && resource.version != 0 &&
           parts[9] == std::to_string(resource.version);
  }
  if (!good) {
    return absl::InvalidArgumentError(absl::StrCat(
        Quoted(name), " is not of the form projects/*/locations/*/keyRings/*/cryptoKeys/NAME",
        with_version ? "/cryptoKeyVersions/N" : ""));
  }
  resource.name = parts[7];
  return resource;
}

int64_t Crc32c(const std::string& bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return crc.checksum();
}

// In the API's own words, which its clients look for.
absl::Status CheckSum(const char* field, const std::string& bytes, int64_t sum) {
  if (Crc32c(bytes) == sum) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "The checksum in field ", field, "_crc32c did not match the data in field ", field, "."));
}

Version::CryptoKeyVersionAlgorithm AlgorithmOf(const keys::KeyVersion& key, const KeyRules& rules) {
  constexpr Version::CryptoKeyVersionAlgorithm kNumbers[2][3] = {
      {Version::PQ_SIGN_ML_DSA_44, Version::PQ_SIGN_ML_DSA_65, Version::PQ_SIGN_ML_DSA_87},
      {Version::PQ_SIGN_ML_DSA_44_EXTERNAL_MU, Version::PQ_SIGN_ML_DSA_65_EXTERNAL_MU,
       Version::PQ_SIGN_ML_DSA_87_EXTERNAL_MU}};
  return kNumbers[rules.external_mu ? 1 : 0][static_cast<size_t>(key.public_key->algorithm)];
}

// The algorithm of a version that is gone is not known.
Version Describe(const std::string& name, const keys::Key& key, uint32_t number,
                 const KeyRules& rules) {
  Version version;
  version.set_name(name);
  version.set_protection_level(kms::SOFTWARE);
  version.set_state(Version::DESTROYED);
  if (const auto found = key.versions.find(number); found != key.versions.end()) {
    const keys::KeyVersion& there = found->second;
    version.set_state(there.disabled       ? Version::DISABLED
                      : there.marks.staged ? Version::PENDING_GENERATION
                                           : Version::ENABLED);
    version.set_algorithm(AlgorithmOf(there, rules));
  }
  return version;
}

absl::StatusOr<Message> MessageOf(const kms::AsymmetricSignRequest& request,
                                  const KeyRules& rules) {
  SIGMILL_RETURN_IF_ERROR(CheckNoUnknownFields(request.digest()));
  const std::string& mu = request.digest().external_mu();
  if (request.has_digest() && !request.digest().has_external_mu()) {
    return absl::InvalidArgumentError(
        "ML-DSA signs data or digest.external_mu, and no other digest");
  }
  if (request.has_digest() && !request.data().empty()) {
    return absl::InvalidArgumentError("give either data or digest");
  }
  if (request.has_digest() != rules.external_mu) {
    return absl::InvalidArgumentError(
        rules.external_mu ? "the key is an external-mu key, so give digest.external_mu"
                          : "the key takes data; it is not configured with external_mu");
  }
  if (request.has_data_crc32c()) {
    SIGMILL_RETURN_IF_ERROR(CheckSum("data", request.data(), request.data_crc32c().value()));
  }
  if (request.has_digest_crc32c()) {
    SIGMILL_RETURN_IF_ERROR(CheckSum("digest", mu, request.digest_crc32c().value()));
  }
  return rules.external_mu ? Message::Mu(AsBytes(mu)) : Message::Pure(AsBytes(request.data()));
}

Handled HandleAsymmetricSign(Call& call, const kms::AsymmetricSignRequest& request,
                             kms::AsymmetricSignResponse& reply) {
  SIGMILL_ASSIGN_OR_RETURN(const KeyName name, ParseName(request.name(), true));
  SIGMILL_ASSIGN_OR_RETURN(Signing* const signing, call.AdmitSigning(name, false, 1));
  SIGMILL_RETURN_IF_ERROR(
      signing->Add(MessageOf(request, signing->rules()), *reply.mutable_signature()));
  reply.set_name(request.name());
  reply.set_verified_data_crc32c(request.has_data_crc32c());
  reply.set_verified_digest_crc32c(request.has_digest_crc32c());
  reply.set_protection_level(kms::SOFTWARE);
  return ReplyParts{.complete = [&reply] {
    reply.mutable_signature_crc32c()->set_value(Crc32c(reply.signature()));
  }};
}

Handled HandleKmsPublicKey(Call& call, const kms::GetPublicKeyRequest& request,
                           kms::PublicKey& reply) {
  SIGMILL_ASSIGN_OR_RETURN(const KeyName name, ParseName(request.name(), true));
  SIGMILL_ASSIGN_OR_RETURN(const keys::KeyVersion* key, call.AdmitPublicKey(name));
  const PublicKey& public_key = *key->public_key;
  auto format = request.public_key_format();
  std::string& data = *reply.mutable_public_key()->mutable_data();
  if (format == kms::PublicKey::DER) {
    data = keys::PublicKeyDer(public_key);
  } else if (format == kms::PublicKey::NIST_PQC) {
    data = AsText(public_key.bytes);
  } else if (format == kms::PublicKey::PEM ||
             format == kms::PublicKey::PUBLIC_KEY_FORMAT_UNSPECIFIED) {
    format = kms::PublicKey::PEM;
    reply.set_pem(data = keys::PublicKeyPem(public_key));
    reply.mutable_pem_crc32c()->set_value(Crc32c(data));
  } else {
    return absl::InvalidArgumentError("public_key_format must be PEM, DER or NIST_PQC");
  }
  reply.mutable_public_key()->mutable_crc32c_checksum()->set_value(Crc32c(data));
  reply.set_public_key_format(format);
  reply.set_name(request.name());
  reply.set_algorithm(AlgorithmOf(*key, call.RulesOf(name.name)));
  reply.set_protection_level(kms::SOFTWARE);
  return ReplyParts{};
}

Handled HandleGetKey(Call& call, const kms::GetCryptoKeyRequest& request, kms::CryptoKey& reply) {
  SIGMILL_ASSIGN_OR_RETURN(const KeyName name, ParseName(request.name(), false));
  SIGMILL_ASSIGN_OR_RETURN(const keys::Key* key, call.AdmitDescribing(name.name));
  reply.set_name(request.name());
  reply.set_purpose(kms::CryptoKey::ASYMMETRIC_SIGN);
  reply.mutable_version_template()->set_protection_level(kms::SOFTWARE);
  if (key->versions.empty()) return ReplyParts{};
  reply.mutable_version_template()->set_algorithm(
      AlgorithmOf(key->versions.rbegin()->second, call.RulesOf(name.name)));
  return ReplyParts{};
}

Handled HandleGetVersion(Call& call, const kms::GetCryptoKeyVersionRequest& request,
                         Version& reply) {
  SIGMILL_ASSIGN_OR_RETURN(const KeyName name, ParseName(request.name(), true));
  SIGMILL_ASSIGN_OR_RETURN(const keys::Key* key, call.AdmitDescribing(name.name));
  if (!key->gone.contains(name.version))
    SIGMILL_RETURN_IF_ERROR(call.AdmitDescribing(name).status());
  reply = Describe(request.name(), *key, name.version, call.RulesOf(name.name));
  return ReplyParts{};
}

// A page's token is the number of versions before it.
Handled HandleListVersions(Call& call, const kms::ListCryptoKeyVersionsRequest& request,
                           kms::ListCryptoKeyVersionsResponse& reply) {
  SIGMILL_ASSIGN_OR_RETURN(const KeyName name, ParseName(request.parent(), false));
  SIGMILL_ASSIGN_OR_RETURN(const keys::Key* key, call.AdmitDescribing(name.name));
  const std::string filter = absl::StrReplaceAll(request.filter(), {{" ", ""}, {"\"", ""}});
  const std::string order = absl::StrReplaceAll(request.order_by(), {{" ", ""}});
  Version::CryptoKeyVersionState state{};
  if (!filter.empty() && !(filter.starts_with("state=") &&
                           Version::CryptoKeyVersionState_Parse(filter.substr(6), &state))) {
    return absl::InvalidArgumentError("the only filter is of the form state=ENABLED");
  }
  if (!order.empty() && order != "name" && order != "nameasc" && order != "namedesc") {
    return absl::InvalidArgumentError("order_by must be 'name' or 'name desc'");
  }
  size_t first = 0;
  if (request.page_size() < 0 ||
      (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &first))) {
    return absl::InvalidArgumentError(
        "page_size is negative, or page_token is not from this server");
  }

  const auto build = [=, &request, &reply, &rules = call.RulesOf(name.name)]() mutable {
    std::vector<Version> all;
    for (const uint32_t number : key->numbers()) {
      Version described = Describe(absl::StrCat(request.parent(), "/cryptoKeyVersions/", number),
                                   *key, number, rules);
      if (filter.empty() || described.state() == state) all.push_back(std::move(described));
    }
    if (order == "namedesc") std::ranges::reverse(all);
    constexpr int kMaxPage = 1000;
    const int page = request.page_size() == 0 ? kMaxPage : std::min(request.page_size(), kMaxPage);
    for (; first < all.size() && reply.crypto_key_versions_size() < page; ++first) {
      *reply.add_crypto_key_versions() = std::move(all[first]);
    }
    if (first < all.size()) reply.set_next_page_token(std::to_string(first));
    reply.set_total_size(static_cast<int>(all.size()));
  };
  SIGMILL_RETURN_IF_ERROR(
      call.BuildReply(key->size() * (kBytesToDescribe + 2 * request.parent().size()), build));
  return ReplyParts{};
}

class KmsDoor final : public Door {
 public:
  explicit KmsDoor(Core& core) : core_(core) {}

  [[nodiscard]] std::string name() const override { return Api::service_full_name(); }
  grpc::Service& service() override { return service_; }

  void Open(ServingThread& thread) override {
    for (const UnaryMethod& method : methods_) method.Open(core_, thread);
  }

 private:
  using Api = kms::KeyManagementService;
  using Raw =
      RawService<Api::Service, Api::WithRawMethod_AsymmetricSign, Api::WithRawMethod_GetPublicKey,
                 Api::WithRawMethod_GetCryptoKey, Api::WithRawMethod_GetCryptoKeyVersion,
                 Api::WithRawMethod_ListCryptoKeyVersions>;

  Core& core_;
  Raw service_;
  const std::vector<UnaryMethod> methods_ = {
      {Method::kKmsAsymmetricSign, service_, &Raw::RequestAsymmetricSign, HandleAsymmetricSign},
      {Method::kKmsGetPublicKey, service_, &Raw::RequestGetPublicKey, HandleKmsPublicKey},
      {Method::kKmsGetCryptoKey, service_, &Raw::RequestGetCryptoKey, HandleGetKey},
      {Method::kKmsGetCryptoKeyVersion, service_, &Raw::RequestGetCryptoKeyVersion,
       HandleGetVersion},
      {Method::kKmsListCryptoKeyVersions, service_, &Raw::RequestListCryptoKeyVersions,
       HandleListVersions}};
};

}  // namespace

std::unique_ptr<Door> NewKmsDoor(Core& core) { return std::make_unique<KmsDoor>(core); }

}  // namespace sigmill::server
