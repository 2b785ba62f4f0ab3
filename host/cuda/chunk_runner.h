// Signs and verifies on one CUDA stream, a chunk at a time. A chunk is one submission: an upload,
// the kernels, the downloads and a wipe. The host keeps nothing of a message once it has written it
// down.
#pragma once

#include <atomic>
#include <span>

#include "host/cuda/stream_resources.h"
#include "host/cuda/transfers.h"
#include "host/cuda/upload_buffer.h"

namespace sigmill::cuda {

// For one thread. After an error it is spent, and never uses its buffers again.
class ChunkRunner final : public StreamResources {
 public:
  // `load` counts the messages that all of the device's streams are signing.
  ChunkRunner(int device, const Options& options, int number, uint32_t sms,
              std::atomic<uint32_t>& load);

  Result<> Sign(Algorithm algorithm, std::span<const SignItem> items, Checks checks);
  Result<> Verify(Algorithm algorithm, std::span<VerifyItem> items);

  void UseDirectly(Bytes pinned) { transfers_.UseDirectly(pinned); }
  void UseTinyLaunch(bool on) { tiny_launch_ = on; }
  SigningCounts TakeCounts() { return std::exchange(counts_, {}); }

 private:
  // What the stream is to do with the upload. Without blocks, it only verifies.
  struct Submission {
    Algorithm algorithm;
    Shape shape;
    bool verifies;
  };

  void LayOut(Arena& device, Arena& pinned) override;
  kernels::Chunk LayOut(Arena& device, const Submission& submission, uint32_t messages) const;
  [[nodiscard]] bool HasRoom(Algorithm algorithm) const;

  // Each takes a chunk off the front.
  Result<> SignChunk(Algorithm algorithm, std::span<const SignItem>& items, Checks& checks);
  Result<> VerifyChunk(Algorithm algorithm, std::span<VerifyItem>& items);

  Result<> Run(const Submission& submission, bool spin, const std::function<void()>& meanwhile);
  Result<> Enqueue(const Submission& submission);  // on the driver's thread

  const uint32_t sms_;
  std::atomic<uint32_t>& load_;
  UploadBuffer upload_;
  Transfers transfers_;
  void* device_start_ = nullptr;
  bool tiny_launch_ = false;
  SigningCounts counts_;
  Result<> health_;
};

}  // namespace sigmill::cuda
