#include "keys/formats/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "base/status.h"
#include "keys/formats/der.h"
#include "keys/formats/key_parts.h"
#include "keys/formats/pem.h"
#include "keys/formats/private_key.h"

namespace sigmill::keys {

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

absl::StatusOr<std::string> CertificateOf(const PublicKey& key, Bytes file) {
  SIGMILL_ASSIGN_OR_RETURN(std::vector<PemBlock> blocks, ParsePem(file));
  if (blocks.empty()) blocks.push_back({"", SecretBytes(file.begin(), file.end())});
  const char* fault = "it holds no whole certificate, in PEM or DER";
  for (const PemBlock& block : blocks) {
    const SecretBytes der = block.contents.value_or(SecretBytes());
    const auto certificate = DecodeAll<X509, X509_free>(der, d2i_X509_AUX);
    ERR_clear_error();  // this OpenSSL may be unable to use its key, which is no matter
    if (certificate == nullptr) continue;
    if (AsText(EncodeAll(X509_get_X509_PUBKEY(certificate.get()), i2d_X509_PUBKEY)) ==
        PublicKeyDer(key)) {
      return std::string(AsText(EncodeAll(certificate.get(), i2d_X509)));
    }
    fault = "it certifies another key";
  }
  return Invalid(fault);
}

absl::Status CheckTlsIdentity(STACK_OF(X509) * chain, Bytes key, const std::string& key_name,
                              const std::string& chain_name) {
  const Owned<EVP_PKEY, EVP_PKEY_free> parsed(PEM_read_bio_PrivateKey(
      ReadFrom(key).get(), nullptr, [](char*, int, int, void*) { return -1; }, nullptr));
  if (parsed == nullptr && HashOfEncryptedKey(key)) {
    return Invalid(key_name + " is encrypted; `openssl pkey -in FILE` decrypts it for TLS");
  }
  if (parsed == nullptr && ParsePrivateKey(key).ok()) {
    return Invalid(key_name + " is an ML-DSA key, which TLS cannot use with " +
                   OpenSSL_version(OPENSSL_VERSION) + "; give TLS an EC or RSA key of its own");
  }
  if (parsed == nullptr) return Invalid(key_name + ": it must hold an unencrypted key, in PEM");
  X509* const leaf = sk_X509_value(chain, 0);
  if (Expiry(leaf) <= absl::Now()) return Invalid(chain_name + ": the certificate has expired");
  if (X509_check_private_key(leaf, parsed.get()) != 1) {
    return Invalid(key_name + (ParsePrivateKey(key).ok() ? ", an ML-DSA key," : "") +
                   " is not the key of " + chain_name);
  }
  const Owned<SSL_CTX, SSL_CTX_free> trial(SSL_CTX_new(TLS_method()));
  if (SSL_CTX_use_cert_and_key(trial.get(), leaf, parsed.get(), chain, 1) != 1) {
    return Invalid(chain_name + ": OpenSSL finds it too weak for TLS");
  }
  return absl::OkStatus();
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

}  // namespace sigmill::keys
