#include "host/cuda/chunk_runner.h"

#include <algorithm>

#include "host/cuda/key_pool.h"

namespace sigmill::cuda {
namespace {

// Messages then wait for further rounds, with and without speculation, and new ones take the slots
// of old ones. That is where a y could come to serve twice.
constexpr Shape kTinyLaunch = {.blocks = 1, .warps = 1, .block_messages = 4, .attempts = 4};

}  // namespace

ChunkRunner::ChunkRunner(int device, const Options& options, int number, uint32_t sms,
                         std::atomic<uint32_t>& load)
    : StreamResources(device, "driver" + std::to_string(number), options),
      sms_(sms),
      load_(load),
      upload_(options.slots) {}

// Large requests have pinned buffers, so the staging area need not hold a whole chunk.
void ChunkRunner::LayOut(Arena& device, Arena& pinned) {
  device_start_ = device.Take<uint64_t>(upload_.capacity_words());
  LayOut(device, {kLargest, {MostBlocks(options_, sms_), 0, 0, 0}, true}, options_.slots);
  upload_.Bind(pinned.Take<uint64_t>(upload_.capacity_words()));
  const size_t staged = std::max(options_.slots / 4, std::min(options_.slots, 256U));
  const size_t bytes = staged * SignatureBytes(kLargest);
  if (auto* const staging = pinned.Take<uint8_t>(bytes)) transfers_.Bind({staging, bytes});
}

// A chunk's memory follows its upload without a gap, so that one wipe covers it all and no more.
kernels::Chunk ChunkRunner::LayOut(Arena& device, const Submission& submission,
                                   uint32_t messages) const {
  const kernels::Pipeline pipeline = options_.pipeline(submission.algorithm);
  kernels::Chunk chunk{};
  chunk.signatures = device.Take<uint8_t>(messages * SignatureBytes(submission.algorithm));
  if (submission.verifies)
    chunk.transcripts = device.Take<uint8_t>(messages * pipeline.transcript_bytes);
  if (submission.shape.blocks == 0) return chunk;
  chunk.seeds = device.Take<kernels::Seeds>(messages);
  chunk.workspaces = device.Take<uint8_t>(submission.shape.blocks * pipeline.workspace_bytes);
  chunk.block_messages = submission.shape.block_messages;
  chunk.round_attempts = submission.shape.attempts;
  return chunk;
}

bool ChunkRunner::HasRoom(Algorithm algorithm) const {
  return !upload_.full() && transfers_.HasRoom(SignatureBytes(algorithm));
}

Result<> ChunkRunner::Sign(Algorithm algorithm, std::span<const SignItem> items, Checks checks) {
  while (health_.ok() && !items.empty()) health_ = SignChunk(algorithm, items, checks);
  return health_;
}

Result<> ChunkRunner::Verify(Algorithm algorithm, std::span<VerifyItem> items) {
  while (health_.ok() && !items.empty()) health_ = VerifyChunk(algorithm, items);
  return health_;
}

Result<> ChunkRunner::SignChunk(Algorithm algorithm, std::span<const SignItem>& items,
                                Checks& checks) {
  const bool verifies = !checks.keys.empty();
  uint32_t count = 0;
  for (; count < items.size() && HasRoom(algorithm); ++count) {
    const SignItem& item = items[count];
    const KeyPlace& key = PlaceOf(item.key);
    const KeyPlace* const verifier = verifies ? &PlaceOf(checks.keys[count]) : nullptr;
    if (verifies && verifier->tr != key.tr) return DoesNotVerify();  // both hash the one copy
    upload_.Add({key.device_key, verifies ? verifier->device_key : nullptr, 0, 0}, key.tr,
                item.message, item.rnd);
    transfers_.AddDestination(item.signature, SignatureBytes(algorithm));
  }
  items = items.subspan(count);
  if (verifies) checks.keys = checks.keys.subspan(count);

  // With the device to itself, a chunk is somebody's whole wait.
  const uint32_t load = load_ += count;
  const Shape shape = tiny_launch_ ? kTinyLaunch : ShapeFor(options_, sms_, count, load);
  const Result<> ran =
      Run({algorithm, shape, verifies}, load == count, std::exchange(checks.meanwhile, nullptr));
  load_ -= count;
  SIGMILL_TRY(ran);
  if (upload_.tally().signatures != count) return AttemptsExhausted();
  if (verifies && std::ranges::count(upload_.verdicts(), 1) != count) return DoesNotVerify();
  counts_ = {counts_.chunks + 1, counts_.signatures + count,
             counts_.attempts + upload_.tally().attempts};
  transfers_.Finish(SignatureBytes(algorithm));
  upload_.Clear();
  return {};
}

Result<> ChunkRunner::VerifyChunk(Algorithm algorithm, std::span<VerifyItem>& items) {
  const size_t size = SignatureBytes(algorithm);
  uint32_t count = 0;
  for (; count < items.size() && HasRoom(algorithm); ++count) {
    const KeyPlace& key = PlaceOf(items[count].key);
    upload_.Add({nullptr, key.device_key, 0, 0}, key.tr, items[count].message, nullptr);
    transfers_.AddSource(items[count].signature, size);
  }
  SIGMILL_TRY(Run({algorithm, {}, true}, count <= 8 * sms_, nullptr));
  const Bytes verdicts = upload_.verdicts();
  for (uint32_t i = 0; i < count; ++i) {
    items[i].valid = items[i].signature.size() == size && verdicts[i] == 1;
  }
  items = items.subspan(count);
  transfers_.Finish(size);
  upload_.Clear();
  return {};
}

Result<> ChunkRunner::Run(const Submission& submission, bool spin,
                          const std::function<void()>& meanwhile) {
  driver_.Post([this, submission] { return Enqueue(submission); });
  if (meanwhile) meanwhile();
  return driver_.Run([this, spin] { return stream_.Await(spin); });
}

Result<> ChunkRunner::Enqueue(const Submission& submission) {
  const kernels::Pipeline pipeline = options_.pipeline(submission.algorithm);
  const Shape& shape = submission.shape;
  Arena device(device_start_);
  auto* const copy = device.Take<uint64_t>(CeilDiv<size_t>(upload_.size(), 8));
  kernels::Chunk chunk = LayOut(device, submission, upload_.messages());
  const Bytes upload = upload_.Seal({shape.blocks * shape.block_messages, 0, 0}, copy, chunk);
  const auto transfer = [&](bool up) -> Result<> {
    uint8_t* at = chunk.signatures;
    for (const MutableBytes run : transfers_.runs()) {
      SIGMILL_TRY(up ? stream_.Upload(at, run.data(), run.size())
                     : stream_.Download(run.data(), at, run.size()));
      at += run.size();
    }
    return {};
  };

  SIGMILL_TRY(stream_.Upload(copy, upload.data(), upload.size()));
  if (shape.blocks == 0) {
    SIGMILL_TRY(transfer(true));
  } else {
    kernels::Kernel<kernels::Chunk> sign = WithWarps(pipeline.sign, shape.warps);
    sign.shared_bytes = std::max<size_t>(sign.shared_bytes, options_.block_shared_bytes);
    SIGMILL_TRY(stream_.Launch(pipeline.crh, chunk, chunk.messages));
    SIGMILL_TRY(stream_.Launch(sign, chunk, shape.blocks));
  }
  for (const auto& kernel :
       {pipeline.read_challenge, pipeline.recover_w, pipeline.compare_challenge}) {
    if (submission.verifies) SIGMILL_TRY(stream_.Launch(kernel, chunk, chunk.messages));
  }
  if (shape.blocks != 0) SIGMILL_TRY(transfer(false));
  SIGMILL_TRY(stream_.Download(upload_.report().data(), chunk.tally, upload_.report().size()));
  SIGMILL_TRY(stream_.Mark());
  return stream_.Zero(device_start_, device.used());  // nobody waits for it
}

}  // namespace sigmill::cuda
