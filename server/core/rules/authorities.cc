#include "server/core/rules/authorities.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/cause.h"
#include "base/status.h"
#include "base/text.h"
#include "keys/formats/der.h"
#include "keys/formats/pem.h"

namespace sigmill::server {
namespace {

constexpr size_t kMaxIntermediateBytes = size_t{128} << 10;
constexpr size_t kMaxVerifiedChains = 1024;  // for each thread

std::vector<std::string> Names(const X509* certificate) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> all(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> names;
  for (int i = 0; i < sk_GENERAL_NAME_num(all.get()); ++i) {
    const GENERAL_NAME& name = *sk_GENERAL_NAME_value(all.get(), i);
    if (name.type != GEN_URI && name.type != GEN_DNS) continue;
    const std::string text(
        AsText(Bytes(ASN1_STRING_get0_data(name.d.ia5), ASN1_STRING_length(name.d.ia5))));
    // The policy tells the two kinds apart by the colon, so neither may pass for the other.
    if ((text.find(':') != std::string::npos) != (name.type == GEN_URI)) continue;
    names.push_back(name.type == GEN_DNS ? absl::AsciiStrToLower(text) : text);
  }
  return names;
}

}  // namespace

Authorities::Authorities(const keys::Chain& bundle, const Authorities* previous) {
  for (int i = 0; i < sk_X509_num(bundle.get()); ++i) {
    X509* const authority = sk_X509_value(bundle.get(), i);
    X509_STORE_add_cert(store_.get(), authority);
    expiry_ = std::max(expiry_, keys::Expiry(authority));
    fingerprints_.push_back(Hex(Sha256(keys::EncodeAll(authority, i2d_X509))));
  }
  if (previous == nullptr) return;
  const std::lock_guard lock(previous->mutex_);
  intermediates_ = previous->intermediates_;
}

absl::StatusOr<Authorities::Client> Authorities::Verify(const std::string& pem) const {
  const absl::Cleanup clearer = [] { ERR_clear_error(); };
  const keys::Chain chain = keys::ParseChain(AsBytes(pem));
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  if (chain == nullptr || X509_STORE_CTX_init(context.get(), store_.get(),
                                              sk_X509_value(chain.get(), 0), chain.get()) != 1) {
    return absl::UnauthenticatedError("the certificate cannot be read");
  }
  X509_STORE_CTX_set_purpose(context.get(), X509_PURPOSE_SSL_CLIENT);
  if (X509_verify_cert(context.get()) != 1) {
    return absl::UnauthenticatedError(
        absl::StrCat("the certificate is not trusted: ",
                     X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get()))));
  }
  const STACK_OF(X509)* const built = X509_STORE_CTX_get0_chain(context.get());
  Client client = {Names(sk_X509_value(built, 0)), keys::FirstExpiry(built), {}};
  for (int i = 1; i + 1 < sk_X509_num(built); ++i) {
    const SecretBytes der = keys::EncodeAll(sk_X509_value(built, i), i2d_X509);
    client.intermediates.emplace_back(AsText(keys::Pem("CERTIFICATE", der)));
  }
  return client;
}

absl::StatusOr<std::vector<std::string>> Authorities::NamesOf(const std::string& chain,
                                                              absl::Time now) const {
  using Names = absl::StatusOr<std::vector<std::string>>;
  const std::thread::id thread = std::this_thread::get_id();
  const auto known = verified_.With(thread, [&](const auto& verified) -> std::optional<Names> {
    const auto found = verified.find(chain);
    if (found == verified.end()) return std::nullopt;
    if (now < found->second.expiry) return found->second.names;
    return ErrorWithCause(Cause::kExpiredCredentials, "the certificate has expired");
  });
  if (known) return *known;
  std::unique_lock lock(mutex_);
  const std::string candidates = chain + intermediates_;
  lock.unlock();
  SIGMILL_ASSIGN_OR_RETURN(const Client client, Verify(candidates));
  lock.lock();
  if (intermediates_.size() > kMaxIntermediateBytes) intermediates_.clear();
  for (const std::string& pem : client.intermediates) {
    if (intermediates_.find(pem) == std::string::npos) intermediates_ += pem;
  }
  verified_.With(thread, [&](auto& verified) {
    if (verified.size() == kMaxVerifiedChains) verified.clear();
    verified.emplace(chain, client);
  });
  return client.names;
}

}  // namespace sigmill::server
