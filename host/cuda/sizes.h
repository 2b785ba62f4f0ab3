// How large a device's chunks are, and how each is spread over it. docs/gpu.md gives the reasons.
#pragma once

#include <cstddef>
#include <cstdint>

#include "host/cuda/gpu.h"

namespace sigmill::cuda {

// Buffers are sized for this parameter set, and serve all three.
inline constexpr Algorithm kLargest = Algorithm::kMlDsa87;

// Fills in the sizes that are 0.
Options SizeFor(Options options, uint32_t sms, size_t device_bytes);

// A launch of the signing kernel.
struct Shape {
  uint32_t blocks;
  uint32_t warps;           // in a block
  uint32_t block_messages;  // that a block works on at once
  uint32_t attempts;        // in a block's round
  bool operator==(const Shape&) const = default;
};

// `load` counts the messages on the whole device, these among them. No load gives more blocks than
// MostBlocks.
Shape ShapeFor(const Options& options, uint32_t sms, uint32_t messages, uint32_t load);
uint32_t MostBlocks(const Options& options, uint32_t sms);

}  // namespace sigmill::cuda
