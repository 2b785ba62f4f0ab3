// The engine's randomness, from OpenSSL's private generator.
#pragma once

#include <openssl/rand.h>

#include <cstddef>
#include <cstdint>

#include "mldsa/params.h"
#include "mldsa/result.h"

namespace sigmill {

inline constexpr Seed kDeterministicRnd{};

inline Result<> DrawRandom(void* data, size_t size) {
  if (size == 0 || RAND_priv_bytes(static_cast<uint8_t*>(data), static_cast<int>(size)) == 1) {
    return {};
  }
  return Error{"the random number generator failed"};
}

inline Result<size_t> RandomBelow(size_t bound) {
  size_t word = 0;
  SIGMILL_TRY(DrawRandom(&word, sizeof word));
  return word % bound;
}

}  // namespace sigmill
