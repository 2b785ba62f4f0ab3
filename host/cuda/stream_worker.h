// Signs and verifies on one stream, a chunk of messages at a time.
#pragma once

#include <cstdint>
#include <span>

#include "host/cuda/gpu.h"
#include "host/cuda/key_pool.h"
#include "host/cuda/stream.h"
#include "kernels/layout.h"
#include "mldsa/backend.h"

namespace sigmill::cuda {

// Twice the slots, so that the first rounds of a full chunk are refilled.
constexpr uint32_t ChunkSize(const Options& options) { return 2 * options.slots; }

class StreamWorker final : public GpuWorker {
 public:
  StreamWorker(Stream& stream, KeyPool& keys, const Options& options)
      : stream_(stream), keys_(keys), options_(options) {}

  Result<> Open();

  // What a worker with these options allocates on the device.
  static size_t DeviceBytes(const Options& options);

 private:
  struct Pinned {
    kernels::Input* inputs;
    uint64_t* words;
    uint8_t* signatures;
    uint8_t* valid;
    kernels::Progress* progress;
  };
  struct Layout {
    Layout(const Options& options, Arena device_arena, Arena pinned_arena);
    kernels::Batch device{};
    Pinned pinned{};
    size_t device_bytes;
    size_t pinned_bytes;
  };

  Result<std::unique_ptr<SigningKey>> DoPrepareSigningKey(Algorithm algorithm, Bytes sk) override {
    return keys_.PrepareSigningKey(algorithm, sk);
  }
  Result<std::unique_ptr<VerifyingKey>> DoPrepareVerifyingKey(Algorithm algorithm,
                                                              Bytes pk) override {
    return keys_.PrepareVerifyingKey(algorithm, pk);
  }
  Result<> DoSign(Algorithm algorithm, std::span<const SignItem> items) override;
  Result<> DoVerify(Algorithm algorithm, std::span<VerifyItem> items) override;

  // Describes the first items in pinned memory: as many as fit, and at most `limit`.
  template <class Key, class Item>
  uint32_t Stage(std::span<Item> items, uint32_t limit);

  // Sends the staged items to the device, and hashes them there.
  Result<> Begin(const kernels::Pipeline& pipeline, const kernels::Batch& batch);

  Result<> SignChunk(Algorithm algorithm, std::span<const SignItem> items);
  Result<> VerifyChunk(Algorithm algorithm, std::span<VerifyItem> items);

  Stream& stream_;
  KeyPool& keys_;
  const Options& options_;
  Layout layout_{options_, Arena(), Arena()};
  uint32_t staged_words_ = 0;
  Result<> health_;  // the first error, after which the buffers are never used again
};

}  // namespace sigmill::cuda
