// SHAKE128 and SHAKE256 (FIPS 202) for one stream: G and H of FIPS 204 §3.7.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "mldsa/keccak.h"
#include "mldsa/params.h"
#include "mldsa/secret.h"

namespace sigmill {

static_assert(std::endian::native == std::endian::little, "states are read as bytes");

// Keccak-f[1600] in the baseline instruction set.
void KeccakF1600(uint64_t* state);

// Pads the `size` bytes at the start of `blocks`, which has as many whole blocks as that takes.
inline void PadShake(MutableBytes blocks, size_t size) {
  std::ranges::fill(blocks.subspan(size), 0);
  blocks[size] = kShakeSuffix;
  blocks.back() |= kLastPadBit >> 56;
}

// Absorb any number of times, then squeeze any number of times.
template <size_t Rate, void (*Permute)(uint64_t*) = KeccakF1600>
class Shake {
 public:
  Shake& Absorb(Bytes input) { return Absorb(input, Permute); }

  // For a caller that has its own way to permute the state.
  Shake& Absorb(Bytes input, auto permute) {
    while (!input.empty()) {
      const size_t size = std::min(input.size(), Rate - position_);
      uint8_t* const at = block() + position_;
      size_t i = 0;
      for (uint64_t word = 0, more = 0; i + 8 <= size; i += 8) {
        std::memcpy(&word, at + i, 8);
        std::memcpy(&more, &input[i], 8);
        word ^= more;
        std::memcpy(at + i, &word, 8);
      }
      for (; i < size; ++i) at[i] ^= input[i];
      input = input.subspan(size);
      position_ += size;
      if (position_ == Rate) NextBlock(permute);
    }
    return *this;
  }

  Shake& Squeeze(MutableBytes output) {
    if (!squeezing_) {
      block()[position_] ^= kShakeSuffix;
      state_[Rate / 8 - 1] ^= kLastPadBit;
      position_ = Rate;
      squeezing_ = true;
    }
    while (!output.empty()) {
      if (position_ == Rate) NextBlock(Permute);
      const size_t size = std::min(output.size(), Rate - position_);
      std::copy_n(block() + position_, size, output.data());
      output = output.subspan(size);
      position_ += size;
    }
    return *this;
  }

  template <size_t Size>
  std::array<uint8_t, Size> Squeeze() {
    std::array<uint8_t, Size> output;
    if (Size < Rate && squeezing_ && position_ + Size <= Rate) {  // a sampler's few bytes
      std::copy_n(block() + position_, Size, output.data());
      position_ += Size;
    } else {
      Squeeze(output);
    }
    return output;
  }

 private:
  uint8_t* block() { return reinterpret_cast<uint8_t*>(state_.data()); }
  void NextBlock(auto permute) {
    permute(state_.data());
    position_ = 0;
  }

  Secret<std::array<uint64_t, kKeccakWords>> state_{};
  size_t position_ = 0;
  bool squeezing_ = false;
};

using Shake128 = Shake<kShake128Rate>;
using Shake256 = Shake<kShake256Rate>;

}  // namespace sigmill
