// The pieces of ASN.1 that ML-DSA's key formats share (RFC 9881), over OpenSSL.
#pragma once

#include <openssl/x509.h>

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/openssl.h"
#include "keys/formats/key_parts.h"
#include "mldsa/secret.h"

namespace sigmill::keys {

// INVALID_ARGUMENT. It also clears OpenSSL's errors, which would confuse the thread's next call.
absl::Status Invalid(const std::string& why);

// UNIMPLEMENTED, for a key that is whole but is not ML-DSA.
absl::Status OtherAlgorithm(const std::string& why);

// OpenSSL opens one that holds ML-DSA only from 3.5 on, so it is named and not read.
bool IsPkcs12(Bytes der);

// Takes the element with this identifier off the front of `der`, and returns its contents.
std::optional<Bytes> TakeElement(Bytes& der, uint8_t identifier);

// From the contents of an AlgorithmIdentifier. Another algorithm is named in the error.
absl::StatusOr<Algorithm> ParseAlgorithmIdentifier(Bytes contents);

// Calls one of OpenSSL's d2i functions, which must use up the input.
template <class T, void (*Free)(T*), class Decode>
Owned<T, Free> DecodeAll(Bytes der, Decode decode) {
  const uint8_t* next = der.data();
  Owned<T, Free> object(decode(nullptr, &next, static_cast<int>(der.size())));
  if (next != der.data() + der.size()) object.reset();
  return object;
}

template <class T, class Encode>
SecretBytes EncodeAll(const T* object, Encode encode) {
  SecretBytes der(std::max(encode(object, nullptr), 0));
  uint8_t* next = der.data();
  if (!der.empty()) encode(object, &next);
  return der;
}

}  // namespace sigmill::keys
