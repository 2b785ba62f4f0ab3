// mu for many messages of mixed lengths. A lane that finishes its message takes the next.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "cpu_fallback/batch/sponges.h"
#include "mldsa/message.h"

namespace sigmill::batch {

// Sets mu[i] for each item. `Key` is the type of the items' keys, and has a member `tr`.
template <class Isa, class Key, class Item>
void ComputeMus(std::span<Item> items, WideSeed* mu) {
  struct Lane {
    std::optional<MuInput> input;
    size_t item;
    size_t offset;
    uint8_t block[kShake256Rate];
  } lanes[kLanes<Isa>] = {};
  Sponges<Isa> sponges{};

  for (size_t next = 0;;) {
    LaneMask active = 0;
    LaneMask ending = 0;
    for (int i = 0; i < kLanes<Isa>; ++i) {
      Lane& lane = lanes[i];
      for (; !lane.input && next < items.size(); ++next) {
        const Message& message = items[next].message;
        if (message.kind == Message::Kind::kMu) {
          std::copy_n(message.payload.data(), kWideSeedBytes, mu[next].data());
          continue;
        }
        lane.input.emplace(static_cast<const Key*>(items[next].key)->tr, message);
        lane.item = next;
        lane.offset = 0;
        for (int w = 0; w < kKeccakWords; ++w) sponges.word(w, i) = 0;
      }
      if (!lane.input) continue;
      active |= 1U << i;
      const size_t size = lane.input->Read(lane.offset, lane.block);
      lane.offset += size;
      if (size == kShake256Rate) continue;
      PadShake(lane.block, size);
      ending |= 1U << i;
    }
    if (active == 0) return;

    sponges.template XorIn<kShake256Rate / 8>([&](int i) { return lanes[i].block; });
    sponges.Permute(active);
    for (; ending != 0; ending &= ending - 1) {
      const int i = std::countr_zero(ending);
      for (int w = 0; w < kWideSeedBytes / 8; ++w) {
        Store(&mu[lanes[i].item][8 * w], sponges.word(w, i));
      }
      lanes[i].input.reset();
    }
  }
}

}  // namespace sigmill::batch
