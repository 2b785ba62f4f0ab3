#include "host/cuda/stream_worker.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "mldsa/message.h"
#include "mldsa/secret.h"
#include "mldsa/shake.h"

namespace sigmill::cuda {
namespace {

using kernels::Batch;
using kernels::Pipeline;
using kernels::Policy;

constexpr uint32_t kBlockWords = kShake256Rate / 8;

// A longer message is hashed on the host: it would hold up the other threads of its warp.
constexpr size_t kMaxDeviceBlocks = 16;

// Room for four blocks a message, on average. A chunk of longer ones ends early.
constexpr size_t WordCapacity(const Options& options) {
  return std::max<size_t>(4 * size_t{ChunkSize(options)}, kMaxDeviceBlocks) * kBlockWords;
}

constexpr size_t SlotBytes(Algorithm algorithm) {
  return WithParams(algorithm, []<class P>(P) { return sizeof(kernels::Slot<P>); });
}
constexpr size_t MaskBytes(Algorithm algorithm) {
  return WithParams(algorithm, []<class P>(P) { return P::kL * P::kZBytes; });
}
constexpr size_t Stride(Algorithm algorithm) {
  return kernels::SignatureStride(SignatureBytes(algorithm));
}

// The most slots that any round of `count` messages can fill.
uint32_t SlotsReached(const Policy& policy, uint32_t count) {
  return std::clamp(policy.speculate_to, std::min(count, policy.slots),
                    std::min(count * policy.max_width, policy.slots));
}

// How many rounds to enqueue before looking: enough for about 19 batches in 20. Rounds that turn
// out not to be needed end at once, and this estimate never changes a signature.
int RoundsToEnqueue(Algorithm algorithm, const Policy& policy, uint32_t messages) {
  constexpr double kMeanAttempts[] = {4.36, 5.14, 3.91};
  const double rejection = 1 - 1 / kMeanAttempts[static_cast<int>(algorithm)];
  int rounds = 0;
  for (double left = messages; left > 0.05; ++rounds) {
    const double jobs = std::min<double>(left, policy.slots);
    left -= jobs * (1 - std::pow(rejection, policy.Width(static_cast<uint32_t>(std::ceil(jobs)))));
  }
  return rounds;
}

}  // namespace

StreamWorker::Layout::Layout(const Options& options, Arena device_arena, Arena pinned_arena) {
  constexpr Algorithm kLargest = Algorithm::kMlDsa87;
  const size_t chunk = ChunkSize(options);
  device.policy = {options.slots, options.speculate_to, options.max_width};
  device.inputs = device_arena.Take<kernels::Input>(chunk);
  device.words = device_arena.Take<uint64_t>(WordCapacity(options));
  device.seeds = device_arena.Take<kernels::Seeds>(chunk);
  device.progress = device_arena.Take<kernels::Progress>(2);  // rounds take turns
  device.queue = device_arena.Take<kernels::Attempt>(options.slots);
  device.attempts = device_arena.Take<kernels::Attempt>(options.slots);
  device.masks = device_arena.Take<uint64_t>(options.slots * MaskBytes(kLargest) / 8);
  device.slots = device_arena.Take<uint8_t>(options.slots * SlotBytes(kLargest));
  device.signatures = device_arena.Take<uint8_t>(chunk * Stride(kLargest));
  device.valid = device_arena.Take<uint8_t>(options.slots);
  device_bytes = device_arena.used();

  pinned.inputs = pinned_arena.Take<kernels::Input>(chunk);
  pinned.words = pinned_arena.Take<uint64_t>(WordCapacity(options));
  pinned.signatures = pinned_arena.Take<uint8_t>(chunk * Stride(kLargest));
  pinned.valid = pinned_arena.Take<uint8_t>(options.slots);
  pinned.progress = pinned_arena.Take<kernels::Progress>(1);
  pinned_bytes = pinned_arena.used();
}

size_t StreamWorker::DeviceBytes(const Options& options) {
  return Layout(options, Arena(), Arena()).device_bytes;
}

Result<> StreamWorker::Open() {
  SIGMILL_TRY(stream_.Open(layout_.device_bytes, layout_.pinned_bytes));
  layout_ = Layout(options_, Arena(stream_.device_memory()), Arena(stream_.pinned_memory()));
  return {};
}

template <class Key, class Item>
uint32_t StreamWorker::Stage(std::span<Item> items, uint32_t limit) {
  uint32_t count = 0;
  for (staged_words_ = 0; count < std::min<size_t>(items.size(), limit); ++count) {
    const Message& message = items[count].message;
    const auto& key = *static_cast<const PooledKey<Key>*>(items[count].key);
    const MuInput input(key.tr, message);
    size_t blocks = input.size() / kShake256Rate + 1;
    if (message.kind == Message::Kind::kMu || blocks > kMaxDeviceBlocks) blocks = 0;
    const size_t words = blocks == 0 ? kernels::kWideSeedWords : blocks * kBlockWords;
    if (staged_words_ + words > WordCapacity(options_)) break;

    const MutableBytes out(reinterpret_cast<uint8_t*>(layout_.pinned.words + staged_words_),
                           8 * words);
    if (blocks == 0) {
      std::ranges::copy(ComputeMu(key.tr, message), out.begin());
    } else {
      PadShake(out, input.Read(0, out));
    }
    layout_.pinned.inputs[count] = {
        {}, key.device_key, staged_words_, static_cast<uint32_t>(blocks)};
    staged_words_ += static_cast<uint32_t>(words);
  }
  return count;
}

Result<> StreamWorker::Begin(const Pipeline& pipeline, const Batch& batch) {
  SIGMILL_TRY(stream_.Select());
  SIGMILL_TRY(
      stream_.Upload(batch.inputs, layout_.pinned.inputs, batch.count * sizeof *batch.inputs));
  SIGMILL_TRY(stream_.Upload(batch.words, layout_.pinned.words, size_t{8} * staged_words_));
  return stream_.Launch(pipeline.crh, batch, batch.count);
}

Result<> StreamWorker::DoSign(Algorithm algorithm, std::span<const SignItem> items) {
  while (health_.ok() && !items.empty()) {
    const uint32_t count = Stage<SigningKey>(items, ChunkSize(options_));
    for (uint32_t i = 0; i < count; ++i) {
      std::memcpy(layout_.pinned.inputs[i].rnd, items[i].rnd, kSeedBytes);
    }
    health_ = SignChunk(algorithm, items.first(count));
    for (uint32_t i = 0; i < count; ++i) Wipe(layout_.pinned.inputs[i].rnd);
    items = items.subspan(count);
  }
  return health_;
}

Result<> StreamWorker::SignChunk(Algorithm algorithm, std::span<const SignItem> items) {
  const Pipeline pipeline = options_.pipeline(algorithm);
  Batch batch = layout_.device;
  batch.count = static_cast<uint32_t>(items.size());
  batch.signing = true;
  // A chunk that fills the slots is a sign of load. Other streams then have better use for the SMs
  // than this one's speculation.
  if (batch.count >= batch.policy.slots) {
    batch.policy.speculate_to = CeilDiv(batch.policy.speculate_to, 4U);
  }
  const uint32_t slots = SlotsReached(batch.policy, batch.count);
  const size_t stride = Stride(algorithm);
  SIGMILL_TRY(Begin(pipeline, batch));
  SIGMILL_TRY(stream_.Zero(batch.progress, sizeof *batch.progress));

  // The device schedules itself. The host enqueues rounds ahead, and usually looks only once.
  kernels::Progress progress{};
  for (int round = 0; progress.finished != batch.count;) {
    const uint32_t left = progress.waiting + (batch.count - progress.started);
    if (left == 0) return AttemptsExhausted();
    if (progress.finished + left > batch.count || round > 4 * kMaxAttempts) {
      return Error{"the device's count of finished messages is wrong"};
    }
    for (const int end = round + RoundsToEnqueue(algorithm, batch.policy, left); round < end;) {
      batch.previous = batch.progress;
      batch.progress = layout_.device.progress + ++round % 2;
      for (const auto* kernel : {&pipeline.schedule, &pipeline.expand_mask, &pipeline.compute_w,
                                 &pipeline.sample_in_ball, &pipeline.reject}) {
        SIGMILL_TRY(stream_.Launch(*kernel, batch, slots));
      }
      SIGMILL_TRY(stream_.Launch(pipeline.retire, batch, std::min(slots, left)));
    }
    SIGMILL_TRY(stream_.Download(layout_.pinned.progress, batch.progress, sizeof progress));
    SIGMILL_TRY(
        stream_.Download(layout_.pinned.signatures, batch.signatures, batch.count * stride));
    if (meanwhile) meanwhile();
    SIGMILL_TRY(stream_.Wait());
    progress = *layout_.pinned.progress;
  }

  // The device wipes rnd, rho'', y, w0 and every z while the host copies the signatures out.
  SIGMILL_TRY(stream_.Zero(batch.inputs, batch.count * sizeof *batch.inputs));
  SIGMILL_TRY(stream_.Zero(batch.seeds, batch.count * sizeof *batch.seeds));
  SIGMILL_TRY(stream_.Zero(batch.masks, slots * MaskBytes(algorithm)));
  SIGMILL_TRY(stream_.Zero(batch.slots, slots * SlotBytes(algorithm)));
  for (size_t i = 0; i < items.size(); ++i) {
    std::memcpy(items[i].signature, layout_.pinned.signatures + i * stride,
                SignatureBytes(algorithm));
  }
  return stream_.Wait();
}

Result<> StreamWorker::DoVerify(Algorithm algorithm, std::span<VerifyItem> items) {
  while (health_.ok() && !items.empty()) {
    const uint32_t count = Stage<VerifyingKey>(items, options_.slots);
    health_ = VerifyChunk(algorithm, items.first(count));
    items = items.subspan(count);
  }
  return health_;
}

Result<> StreamWorker::VerifyChunk(Algorithm algorithm, std::span<VerifyItem> items) {
  const Pipeline pipeline = options_.pipeline(algorithm);
  Batch batch = layout_.device;
  batch.count = static_cast<uint32_t>(items.size());
  const size_t size = SignatureBytes(algorithm);
  const size_t stride = Stride(algorithm);
  for (size_t i = 0; i < items.size(); ++i) {
    uint8_t* const staged = layout_.pinned.signatures + i * stride;
    if (items[i].signature.size() == size) {
      std::memcpy(staged, items[i].signature.data(), size);
    } else {
      std::memset(staged, 0, size);
    }
  }

  SIGMILL_TRY(Begin(pipeline, batch));
  SIGMILL_TRY(stream_.Upload(batch.signatures, layout_.pinned.signatures, batch.count * stride));
  for (const auto* kernel :
       {&pipeline.read_challenge, &pipeline.recover_w, &pipeline.compare_challenge}) {
    SIGMILL_TRY(stream_.Launch(*kernel, batch, batch.count));
  }
  SIGMILL_TRY(stream_.Download(layout_.pinned.valid, batch.valid, batch.count));
  SIGMILL_TRY(stream_.Wait());
  for (size_t i = 0; i < items.size(); ++i) {
    items[i].valid = items[i].signature.size() == size && layout_.pinned.valid[i] == 1;
  }
  return {};
}

}  // namespace sigmill::cuda
