#include "server/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keys/der.h"
#include "keys/files.h"
#include "keys/pem.h"

namespace sigmill::server {
namespace {

constexpr size_t kMaxBundleBytes = size_t{1} << 20;
constexpr size_t kMaxIntermediateBytes = size_t{128} << 10;
constexpr size_t kMaxVerifiedChains = 4096;

void FreeChain(STACK_OF(X509) * chain) { sk_X509_pop_free(chain, X509_free); }
using Chain = Owned<STACK_OF(X509), FreeChain>;

// Null unless there is a certificate, and every one is whole.
Chain ParseChain(Bytes pem) {
  const Bio input = ReadFrom(pem);
  Chain chain(sk_X509_new_null());
  ERR_clear_error();
  while (X509* const next = PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr)) {
    sk_X509_push(chain.get(), next);
  }
  const bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  return at_end && sk_X509_num(chain.get()) > 0 ? std::move(chain) : nullptr;
}

absl::Time Expiry(const X509* certificate) {
  tm time{};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &time);
  return absl::FromTM(time, absl::UTCTimeZone());
}

absl::Time FirstExpiry(const STACK_OF(X509) * chain) {
  absl::Time first = absl::InfiniteFuture();
  for (int i = 0; i < sk_X509_num(chain); ++i) {
    first = std::min(first, Expiry(sk_X509_value(chain, i)));
  }
  return first;
}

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

absl::StatusOr<Chain> ReadChain(const std::string& file, SecretBytes& text) {
  SIGMILL_ASSIGN_OR_RETURN(text, keys::ReadSmallFile(file, kMaxBundleBytes));
  Chain chain = ParseChain(text);
  text.push_back(0);
  if (chain != nullptr) return chain;
  return absl::InvalidArgumentError(file + ": it must hold whole certificates, in PEM");
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Tls>> Tls::Load(const TlsFiles& files, const Tls* previous) {
  const absl::Cleanup clearer = [] { ERR_clear_error(); };
  auto tls = std::make_shared<Tls>();
  if (previous != nullptr) {
    const std::lock_guard lock(previous->mutex_);
    tls->intermediates_ = previous->intermediates_;
  }
  SIGMILL_ASSIGN_OR_RETURN(const Chain chain, ReadChain(files.certificate, tls->certificate_));
  tls->certificate_expiry_ = FirstExpiry(chain.get());
  if (Expiry(sk_X509_value(chain.get(), 0)) <= absl::Now()) {
    return absl::InvalidArgumentError(files.certificate + ": the certificate has expired");
  }

  SIGMILL_ASSIGN_OR_RETURN(tls->private_key_, keys::ReadSmallFile(files.private_key));
  const Owned<EVP_PKEY, EVP_PKEY_free> key(PEM_read_bio_PrivateKey(
      ReadFrom(tls->private_key_).get(), nullptr, [](char*, int, int, void*) { return -1; },
      nullptr));
  tls->private_key_.push_back(0);
  if (key == nullptr) {
    return absl::InvalidArgumentError(files.private_key +
                                      ": it must hold an unencrypted key, in PEM");
  }
  if (X509_check_private_key(sk_X509_value(chain.get(), 0), key.get()) != 1) {
    return absl::InvalidArgumentError(files.private_key + " is not the key of " +
                                      files.certificate);
  }
  const Owned<SSL_CTX, SSL_CTX_free> trial(SSL_CTX_new(TLS_server_method()));
  if (SSL_CTX_use_cert_and_key(trial.get(), sk_X509_value(chain.get(), 0), key.get(), chain.get(),
                               1) != 1) {
    return absl::InvalidArgumentError(files.certificate + ": OpenSSL finds it too weak for TLS");
  }

  if (files.client_ca.empty()) return tls;
  SIGMILL_ASSIGN_OR_RETURN(const Chain bundle, ReadChain(files.client_ca, tls->client_ca_));
  for (int i = 0; i < sk_X509_num(bundle.get()); ++i) {
    X509* const authority = sk_X509_value(bundle.get(), i);
    X509_STORE_add_cert(tls->authorities_.get(), authority);
    tls->client_ca_expiry_ = std::max(tls->client_ca_expiry_, Expiry(authority));
  }
  return tls;
}

absl::StatusOr<Tls::Client> Tls::Verify(const std::string& pem) const {
  const absl::Cleanup clearer = [] { ERR_clear_error(); };
  const Chain chain = ParseChain(AsBytes(pem));
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  if (chain == nullptr || X509_STORE_CTX_init(context.get(), authorities_.get(),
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
  Client client = {Names(sk_X509_value(built, 0)), FirstExpiry(built), {}};
  for (int i = 1; i + 1 < sk_X509_num(built); ++i) {
    const SecretBytes der = keys::EncodeAll(sk_X509_value(built, i), i2d_X509);
    client.intermediates.emplace_back(AsText(keys::Pem("CERTIFICATE", der)));
  }
  return client;
}

absl::StatusOr<std::vector<std::string>> Tls::NamesOf(const std::string& chain,
                                                      absl::Time now) const {
  std::unique_lock lock(mutex_);
  if (const auto known = verified_.find(chain); known != verified_.end()) {
    if (now < known->second.expiry) return known->second.names;
    return absl::UnauthenticatedError("the certificate has expired");
  }
  const std::string candidates = chain + intermediates_;
  lock.unlock();
  SIGMILL_ASSIGN_OR_RETURN(const Client client, Verify(candidates));
  lock.lock();
  if (intermediates_.size() > kMaxIntermediateBytes) intermediates_.clear();
  for (const std::string& pem : client.intermediates) {
    if (intermediates_.find(pem) == std::string::npos) intermediates_ += pem;
  }
  if (verified_.size() == kMaxVerifiedChains) verified_.clear();
  verified_.emplace(chain, client);
  return client.names;
}

}  // namespace sigmill::server
