// Private keys, in all the forms that docs/keys.md lists.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "base/openssl.h"
#include "keys/formats/encryption.h"
#include "mldsa/key.h"

namespace sigmill::keys {

// A new key from the system's random numbers.
absl::StatusOr<std::shared_ptr<const KeyPair>> Generate(Algorithm algorithm);

struct ParseOptions {
  Passphrase passphrase = {};
  std::optional<Algorithm> algorithm = {};  // a bare seed needs it, and any other form must agree
};

struct PrivateKey {
  std::shared_ptr<const KeyPair> pair;
  bool was_encrypted = false;
};

// Whatever parts the key has must agree. An encrypted one without a passphrase is UNAUTHENTICATED.
absl::StatusOr<PrivateKey> ParsePrivateKey(Bytes encoded, const ParseOptions& options = {});

// Of its DER, so however its text is wrapped. Nothing if it is not an encrypted key.
std::optional<Sha256Digest> HashOfEncryptedKey(Bytes encoded);

// ParsePrivateKey from a file, whose name the errors carry.
absl::StatusOr<PrivateKey> LoadPrivateKey(const std::filesystem::path& path,
                                          const ParseOptions& options = {});

enum class Form : uint8_t { kSeed, kExpanded, kBoth };
enum class Format : uint8_t { kPem, kDer, kRaw, kJwk };

// The seed form, which every library reads, if the key has a seed.
inline Form BestForm(const KeyPair& pair) {
  return pair.seed.empty() ? Form::kExpanded : Form::kSeed;
}

// PEM and DER are PKCS#8, and are encrypted if there is a passphrase.
absl::StatusOr<SecretBytes> EncodePrivateKey(const KeyPair& pair, Form form, Format format,
                                             const Passphrase& passphrase);

}  // namespace sigmill::keys
