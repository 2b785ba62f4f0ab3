// Chains of X.509 certificates, over OpenSSL.
#pragma once

#include <openssl/x509.h>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/openssl.h"
#include "mldsa/key.h"

namespace sigmill::keys {

inline void FreeChain(STACK_OF(X509) * chain) { sk_X509_pop_free(chain, X509_free); }
using Chain = Owned<STACK_OF(X509), FreeChain>;

// Null unless there is a certificate, and every one is whole.
Chain ParseChain(Bytes pem);

// In DER, the first certificate for this key in a file of PEM or DER. It is not validated.
absl::StatusOr<std::string> CertificateOf(const PublicKey& key, Bytes file);

// Whether TLS can use this private key, in PEM, with this chain. The errors speak of `key_name`.
absl::Status CheckTlsIdentity(STACK_OF(X509) * chain, Bytes key, const std::string& key_name,
                              const std::string& chain_name);

absl::Time Expiry(const X509* certificate);
absl::Time FirstExpiry(const STACK_OF(X509) * chain);

}  // namespace sigmill::keys
