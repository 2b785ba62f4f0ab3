// Writes all that a chunk needs from the host into pinned memory, for one copy to the device: the
// messages' words, their Inputs, and the report that the device fills in and sends back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/layout.h"
#include "mldsa/message.h"

namespace sigmill::cuda {

class UploadBuffer {
 public:
  // For up to that many messages.
  explicit UploadBuffer(uint32_t most) : most_(most) { inputs_.reserve(most); }

  [[nodiscard]] size_t capacity_words() const;
  void Bind(uint64_t* pinned) { words_ = pinned; }

  // Long messages can fill it before there are `most`.
  [[nodiscard]] bool full() const;
  [[nodiscard]] uint32_t messages() const { return static_cast<uint32_t>(inputs_.size()); }

  // Of `input`, only the keys count. `rnd` is null for verifying.
  void Add(kernels::Input input, const WideSeed& tr, const Message& message, const uint8_t* rnd);

  [[nodiscard]] size_t size() const;  // in bytes

  // Ends it, and returns the bytes to upload. The chunk then points into their copy.
  Bytes Seal(const kernels::Tally& tally, uint64_t* copy, kernels::Chunk& chunk);

  // The last of those bytes, which come down again: the tally, and a verdict for each message.
  [[nodiscard]] MutableBytes report() const;
  [[nodiscard]] kernels::Tally tally() const;
  [[nodiscard]] Bytes verdicts() const { return report().last(messages()); }

  // Wipes it, once the device has done with it.
  void Clear();

 private:
  const uint32_t most_;
  uint64_t* words_ = nullptr;
  uint32_t used_ = 0;  // words, up to the end of the last message
  std::vector<kernels::Input> inputs_;
};

}  // namespace sigmill::cuda
