#include "host/cuda/sizes.h"

#include <algorithm>

namespace sigmill::cuda {
namespace {

using kernels::kResidentWarps;

// A block wastes about 45 attempts as it runs out of messages, which is 7% of what this many take.
constexpr uint32_t kBlockMessages = 128;

// A light load is spread over this many blocks on each SM.
constexpr uint32_t kSpread = 2;

// At most. The pinned memory counts the slot's share of the engine's buffers.
constexpr size_t kDeviceBytesPerSlot = 7 << 10;
constexpr size_t kPinnedBytesPerSlot = 7 << 10;

}  // namespace

Options SizeFor(Options options, uint32_t sms, size_t device_bytes) {
  if (options.pipeline == nullptr) options.pipeline = kernels::PipelineFor;
  if (options.streams == 0) options.streams = sms >= 64 ? 8 : std::min(sms, 4U);
  if (options.keys == 0) options.keys = std::max(std::min(32 * sms, 1024U), 4 * options.streams);
  if (options.full_load == 0) options.full_load = kSpread * sms * kBlockMessages;
  if (options.slots != 0) return options;

  const size_t pinned = options.pinned_bytes / options.streams / kPinnedBytesPerSlot;
  options.slots = kBlockMessages * kResidentWarps * sms / std::max(options.streams, 4U);
  options.slots =
      static_cast<uint32_t>(std::min<size_t>(std::max<size_t>(pinned, 64), options.slots));
  const auto stream_bytes = [&] {
    return MostBlocks(options, sms) * options.pipeline(kLargest).workspace_bytes +
           options.slots * kDeviceBytesPerSlot;
  };
  // Others may share the device, so the streams keep to an eighth of its memory.
  while (options.slots > 64 && options.streams * stream_bytes() > device_bytes / 8)
    options.slots /= 2;
  return options;
}

uint32_t MostBlocks(const Options& options, uint32_t sms) {
  const uint32_t each = options.block_messages != 0 ? options.block_messages : kBlockMessages;
  const uint32_t blocks =
      std::clamp(CeilDiv(options.slots, each), kSpread * sms, kResidentWarps * sms);
  return std::min(blocks, options.slots);
}

// As the load grows, blocks first get more messages, and then fewer warps.
Shape ShapeFor(const Options& options, uint32_t sms, uint32_t messages, uint32_t load) {
  // A small chunk beside large ones is spread as if the load were lighter, so that it ends soon.
  load = std::min(load, 2 * options.streams * messages);
  uint32_t each = options.block_messages;
  if (each == 0) each = std::min(CeilDiv(load, kSpread * sms), kBlockMessages);
  uint32_t warps = options.block_warps;
  if (warps == 0) {
    const uint32_t all_blocks = CeilDiv(load, each);
    warps =
        std::clamp((kResidentWarps * sms + all_blocks / 2) / all_blocks, 1U, kernels::kMaxWarps);
  }
  return {.blocks = std::min(CeilDiv(messages, each), MostBlocks(options, sms)),
          .warps = warps,
          .block_messages = std::min(each, options.block_attempts),
          .attempts = options.block_attempts};
}

}  // namespace sigmill::cuda
