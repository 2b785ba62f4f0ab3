// The steps that Compute_w and its counterpart in verification share.
#pragma once

#include <cstdint>

#include "kernels/ntt/products.cuh"

namespace sigmill::kernels {

// Row `row` of a vector that is packed like y and z, negated: that takes an instruction less, and
// the key holds -A to match.
template <class P>
SIGMILL_DEVICE Coefficients UnpackNegated(const uint32_t* packed, int row, uint32_t skip = 0) {
  Coefficients y;
  SIGMILL_UNROLL
  for (int i = 0; i < kPerLane; ++i) {
    y[i] = LaneField<P::kZBits>(packed, row * kPerLane + i, skip) - P::kGamma1;
  }
  return y;
}

// Row `row` of -A times the vector.
template <class P>
SIGMILL_DEVICE ProductSum MatrixRow(const DeviceKey<P>& key, int row, const Coefficients* vector) {
  ProductSum sum;
  SIGMILL_UNROLL
  for (int column = 0; column < P::kL; ++column) sum.Add(key.a_hat[row][column], vector[column]);
  return sum;
}

// One row of w1Encode (Algorithm 28). The exchange brings each lane eight neighbouring values.
template <class P>
SIGMILL_DEVICE void EncodeW1(const Coefficients& w1, Exchange& exchange, uint8_t* out) {
  auto* const bytes = reinterpret_cast<uint8_t*>(exchange.words);
  __syncwarp();
  SIGMILL_UNROLL
  for (int i = 0; i < kPerLane; ++i) bytes[Lane() + kWarp * i] = static_cast<uint8_t>(w1[i]);
  __syncwarp();
  const uint64_t eight = reinterpret_cast<const uint64_t*>(bytes)[Lane()];

  if constexpr (P::kW1Bits == 4) {
    reinterpret_cast<uint32_t*>(out)[Lane()] = PackNibbles(eight);
  } else {
    const auto join = [](uint32_t four) SIGMILL_LAMBDA {  // into 24 bits
      const uint32_t twos = (four & 0x003F003F) | (four >> 2 & 0x0FC00FC0);
      return (twos & 0xFFF) | (twos >> 4 & 0xFFF000);
    };
    const uint32_t low = join(static_cast<uint32_t>(eight));
    const uint32_t high = join(static_cast<uint32_t>(eight >> 32));
    auto* const halves = reinterpret_cast<uint16_t*>(out) + 3 * Lane();
    halves[0] = static_cast<uint16_t>(low);
    halves[1] = static_cast<uint16_t>(low >> 16 | high << 8);
    halves[2] = static_cast<uint16_t>(high >> 8);
  }
}

}  // namespace sigmill::kernels
