// A value in many shards, each with its lock, so that threads need not wait for each other.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>

namespace sigmill {

template <class T>
class Sharded {
 public:
  // Each calls use(T&) under the shard's lock: that of a key, that of this thread, or each in turn.
  template <class Key>
  auto With(const Key& key, auto use) {
    return Use(shards_[std::hash<Key>()(key) % kShards], use);
  }
  auto WithOwn(auto use) { return Use(shards_[Own()], use); }
  void WithEach(auto use) {
    for (Shard& shard : shards_) Use(shard, use);
  }

 private:
  static constexpr size_t kShards = 61;  // a prime, since a pointer is its own hash

  struct alignas(128) Shard {
    std::mutex mutex;
    T value{};
  };

  static size_t Own() {
    static std::atomic<size_t> threads = 0;
    thread_local const size_t own = threads++ % kShards;
    return own;
  }

  static auto Use(Shard& shard, auto& use) {
    const std::lock_guard lock(shard.mutex);
    return use(shard.value);
  }

  std::array<Shard, kShards> shards_;
};

}  // namespace sigmill
