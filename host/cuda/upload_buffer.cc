#include "host/cuda/upload_buffer.h"

#include <algorithm>
#include <cstring>

#include "mldsa/secret.h"
#include "mldsa/shake.h"

namespace sigmill::cuda {
namespace {

using kernels::kSeedWords;

template <class T>
constexpr uint32_t kWordsOf = sizeof(T) / 8;

constexpr uint32_t kBlockWords = kShake256Rate / 8;

// A longer message is hashed on the host: it would hold up the other threads of its warp.
constexpr uint32_t kMaxDeviceBlocks = 16;
constexpr uint32_t kLongestWords = kSeedWords + kMaxDeviceBlocks * kBlockWords;

// A chunk of messages that are longer than this has fewer of them.
constexpr size_t kMeanWords = kSeedWords + 4 * kBlockWords;

}  // namespace

size_t UploadBuffer::capacity_words() const {
  return kLongestWords + most_ * (kMeanWords + kWordsOf<kernels::Input>)+kWordsOf<kernels::Tally> +
         CeilDiv(most_, 8U);
}

bool UploadBuffer::full() const { return messages() == most_ || used_ > most_ * kMeanWords; }

void UploadBuffer::Add(kernels::Input input, const WideSeed& tr, const Message& message,
                       const uint8_t* rnd) {
  const MuInput text(tr, message);
  size_t blocks = text.size() / kShake256Rate + 1;
  if (message.kind == Message::Kind::kMu || blocks > kMaxDeviceBlocks) blocks = 0;
  if (rnd != nullptr) {
    std::memcpy(words_ + used_, rnd, kSeedBytes);
    used_ += kSeedWords;
  }
  input.first_word = used_;
  input.blocks = static_cast<uint32_t>(blocks);
  inputs_.push_back(input);

  const MutableBytes out(reinterpret_cast<uint8_t*>(words_ + used_),
                         blocks == 0 ? kWideSeedBytes : blocks * kShake256Rate);
  if (blocks == 0) {
    std::ranges::copy(ComputeMu(tr, message), out.begin());
  } else {
    PadShake(out, text.Read(0, out));
  }
  used_ += static_cast<uint32_t>(out.size() / 8);
}

Bytes UploadBuffer::Seal(const kernels::Tally& tally, uint64_t* copy, kernels::Chunk& chunk) {
  std::ranges::copy(inputs_, reinterpret_cast<kernels::Input*>(words_ + used_));
  std::ranges::fill(report(), 0);
  std::memcpy(report().data(), &tally, sizeof tally);

  auto* const inputs = reinterpret_cast<kernels::Input*>(copy + used_);
  chunk.messages = messages();
  chunk.words = copy;
  chunk.inputs = inputs;
  chunk.tally = reinterpret_cast<kernels::Tally*>(inputs + messages());
  chunk.verdicts = reinterpret_cast<uint8_t*>(chunk.tally + 1);
  return {reinterpret_cast<const uint8_t*>(words_), size()};
}

size_t UploadBuffer::size() const {
  return static_cast<size_t>(report().data() - reinterpret_cast<uint8_t*>(words_)) +
         report().size();
}

MutableBytes UploadBuffer::report() const {
  return {
      reinterpret_cast<uint8_t*>(words_ + used_ + size_t{messages()} * kWordsOf<kernels::Input>),
      sizeof(kernels::Tally) + messages()};
}

kernels::Tally UploadBuffer::tally() const {
  kernels::Tally tally{};
  std::memcpy(&tally, report().data(), sizeof tally);
  return tally;
}

void UploadBuffer::Clear() {
  Wipe(words_, size_t{8} * used_);
  used_ = 0;
  inputs_.clear();
}

}  // namespace sigmill::cuda
