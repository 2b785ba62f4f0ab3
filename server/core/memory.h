// The memory that calls hold, from a request's arrival until its reply has left.
//
// It is shared out as the queue is. A caller may take more only while as much stays free as it
// holds itself, and the last eighth is for small calls alone. Each caller is sure of a little in
// any case.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "base/sharded.h"

namespace sigmill::server {

class Memory {
 public:
  static constexpr size_t kCallBytes = size_t{12} << 10;  // for any call, with one signature
  static constexpr size_t kSmallBytes = size_t{96} << 10;
  static constexpr size_t kSureBytes = size_t{48} << 10;

  // What one call or stream holds. It is for one thread at a time.
  class Lease {
   public:
    Lease(Memory& memory, uint64_t account) : memory_(memory), account_(account) {}
    Lease(Lease&& other) noexcept
        : memory_(other.memory_),
          account_(other.account_),
          bytes_(std::exchange(other.bytes_, 0)),
          booked_(std::exchange(other.booked_, 0)) {}
    ~Lease() { Set(0); }

    // To hold this much in all. A refusal is RESOURCE_EXHAUSTED. It has a hint (base/retry.h)
    // unless that much could never be held.
    absl::Status Reserve(size_t bytes) { return memory_.Resize(*this, bytes, false); }

    // For less, or for a little more that cannot be done without.
    void Set(size_t bytes) { memory_.Resize(*this, bytes, true).IgnoreError(); }

    [[nodiscard]] size_t bytes() const { return bytes_; }

   private:
    friend class Memory;

    Memory& memory_;
    const uint64_t account_;
    size_t bytes_ = 0;
    size_t booked_ = 0;  // to the account
  };

  explicit Memory(size_t total) : total_(total) {}

  [[nodiscard]] size_t total() const { return total_; }
  [[nodiscard]] size_t held() const { return held_; }
  [[nodiscard]] uint64_t refusals() const { return refusals_; }

 private:
  absl::Status Resize(Lease& lease, size_t bytes, bool forced);

  const size_t total_;
  std::atomic<size_t> held_ = 0;
  std::atomic<uint64_t> refusals_ = 0;
  Sharded<absl::flat_hash_map<uint64_t, size_t>> accounts_;
};

}  // namespace sigmill::server
