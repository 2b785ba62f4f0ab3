// The ways in which a key's bytes are written as text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mldsa/secret.h"

namespace sigmill::keys {

struct PemBlock {
  std::string label;
  std::optional<SecretBytes> contents;  // unless it is not base64
};

// Lax, as RFC 7468 §3 allows: any text around the blocks, and any white space inside them, which
// may also be spelt "\n". None if the input is not PEM.
absl::StatusOr<std::vector<PemBlock>> ParsePem(Bytes input);

SecretBytes Pem(const char* label, Bytes contents);

std::optional<SecretBytes> SecretFromBase64(Bytes text);

// The bytes that a text of hex or bare base64 stands for, or else the input itself.
absl::StatusOr<SecretBytes> WithoutTextEncoding(Bytes input);

// Whether it is PEM or a JWK. Those also come in base64, as from a Kubernetes Secret.
bool IsTextForm(Bytes input);

// For what could not be read otherwise, since a raw key may start with any bytes.
absl::Status CheckNotWide(Bytes input);

// The text, if the input looks like a JWK or a JWK Set.
std::optional<std::string_view> AsJson(Bytes input);

}  // namespace sigmill::keys
