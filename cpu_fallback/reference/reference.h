// The back end that reads like FIPS 204. The others are tested against it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "mldsa/backend.h"

namespace sigmill::reference {

std::unique_ptr<CpuBackend> NewBackend();

// The public key that belongs to `sk`, or what is inconsistent in `sk`.
Result<std::vector<uint8_t>> DerivePublicKey(Algorithm algorithm, Bytes sk);

}  // namespace sigmill::reference
