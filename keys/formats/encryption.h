// Keys at rest: PKCS#8's EncryptedPrivateKeyInfo.
#pragma once

#include "absl/status/statusor.h"
#include "keys/passphrase.h"

namespace sigmill::keys {

bool IsEncrypted(Bytes der);

// PBES2, with PBKDF2-HMAC-SHA256 and AES-256-CBC. Each file has an IV of its own.
absl::StatusOr<SecretBytes> Encrypt(Bytes private_key_info, const Passphrase& passphrase);

// Any scheme that OpenSSL knows. Without a passphrase the error is UNAUTHENTICATED, and with a
// wrong one PERMISSION_DENIED.
absl::StatusOr<SecretBytes> Decrypt(Bytes der, const Passphrase& passphrase);

}  // namespace sigmill::keys
