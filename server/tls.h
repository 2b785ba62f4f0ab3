// The server's certificate, and the authority of its clients' certificates, as they were read.
#pragma once

#include <openssl/x509.h>

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/openssl.h"
#include "mldsa/secret.h"
#include "server/config.h"

namespace sigmill::server {

class Tls {
 public:
  // Fails unless the key is the certificate's, and the certificate has not expired.
  static absl::StatusOr<std::shared_ptr<const Tls>> Load(const TlsFiles& files,
                                                         const Tls* previous);

  // In PEM, for gRPC. Without an authority, the last is null.
  [[nodiscard]] const char* certificate() const { return CString(certificate_); }
  [[nodiscard]] const char* private_key() const { return CString(private_key_); }
  [[nodiscard]] const char* client_ca() const { return CString(client_ca_); }

  // The first to expire in the server's chain, and the last among the authorities.
  [[nodiscard]] absl::Time certificate_expiry() const { return certificate_expiry_; }
  [[nodiscard]] absl::Time client_ca_expiry() const { return client_ca_expiry_; }

  // The URI and DNS names of a client's chain, if it is good now. The handshake has checked it too,
  // but a connection can outlast both the certificate and the authority.
  [[nodiscard]] absl::StatusOr<std::vector<std::string>> NamesOf(const std::string& chain,
                                                                 absl::Time now) const;

 private:
  struct Client {
    std::vector<std::string> names;
    absl::Time expiry;
    std::vector<std::string> intermediates;  // in PEM
  };

  static const char* CString(const SecretBytes& text) {
    return text.empty() ? nullptr : AsText(text).data();
  }
  [[nodiscard]] absl::StatusOr<Client> Verify(const std::string& chain) const;

  SecretBytes certificate_;
  SecretBytes private_key_;
  SecretBytes client_ca_;
  absl::Time certificate_expiry_;
  absl::Time client_ca_expiry_ = absl::InfinitePast();
  const Owned<X509_STORE, X509_STORE_free> authorities_{X509_STORE_new()};

  mutable std::mutex mutex_;
  mutable std::unordered_map<std::string, Client> verified_;  // by chain

  // Of the chains that have verified. A resumed session brings only its leaf.
  mutable std::string intermediates_;
};

}  // namespace sigmill::server
