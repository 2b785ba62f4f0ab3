// DSSE envelopes, version 1, in JSON. ML-DSA signs them pure, with an empty context.
#pragma once

#include "keys/formats/jws.h"

namespace sigmill::keys {

// What is signed, which DSSE calls the pre-authentication encoding.
std::string DsseSigningInput(const std::string& type, Bytes payload);

// On one line.
std::string DsseEnvelope(const std::string& type, std::string_view signing_input,
                         const std::string& kid, Bytes signature);

// Signatures of other algorithms are passed over, and one must be left.
absl::StatusOr<Jws> ParseDsse(std::string_view envelope);

}  // namespace sigmill::keys
