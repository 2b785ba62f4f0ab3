// No known answer makes a sampler squeeze more blocks than usual. This stream does.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "mldsa/shake.h"

namespace sigmill::known_answers {

// Random bytes, of which most are 0xFF: every sampler discards those. It also is an XOF for the
// reference samplers.
struct UnluckyStream {
  explicit UnluckyStream(uint8_t seed) : bytes(size_t{64} * kShake128Rate) {
    Shake128().Absorb({&seed, 1}).Squeeze(bytes);
    for (size_t i = 24; i < bytes.size(); ++i) {
      if (i / 3 % (8 + seed % 3) != 0) bytes[i] = 0xFF;
    }
  }

  template <size_t Size>
  std::array<uint8_t, Size> Squeeze() {
    std::array<uint8_t, Size> out{};
    for (uint8_t& byte : out) byte = bytes.at(used++);
    return out;
  }

  std::vector<uint8_t> bytes;
  size_t used = 0;
};

}  // namespace sigmill::known_answers
