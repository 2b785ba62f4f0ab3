// The server's certificate, and the authorities of its clients' certificates, as they were read.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "keys/formats/certificates.h"
#include "mldsa/secret.h"

namespace sigmill::server {

struct TlsFiles {
  std::string certificate;  // empty for no TLS
  std::string private_key;
  std::string client_ca;
};

struct TlsMaterial {
  // Fails unless the key is the certificate's, and the certificate has not expired.
  static absl::StatusOr<TlsMaterial> Load(const TlsFiles& files);

  // In PEM, each ending in a zero. Without authorities, the last is empty.
  SecretBytes certificate;
  SecretBytes private_key;
  SecretBytes client_ca;

  absl::Time expiry;        // the first in the server's chain
  keys::Chain authorities;  // null without them
};

}  // namespace sigmill::server
