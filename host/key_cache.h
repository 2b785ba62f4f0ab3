// The prepared keys of one back end, bounded in number.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "mldsa/backend.h"
#include "mldsa/key.h"

namespace sigmill {

// Evicts the least recently used key that no batch holds.
template <class Key>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  template <class Prepare>
  Result<std::shared_ptr<const Key>> Get(std::string_view name, Prepare prepare) {
    std::unique_lock lock(mutex_);
    if (auto key = Find(name)) return key;
    lock.unlock();
    Result<std::unique_ptr<Key>> prepared = prepare();
    SIGMILL_TRY(prepared);
    Entries evicted;  // destroyed without the lock

    const std::lock_guard relock(mutex_);
    if (auto key = Find(name)) return key;  // another worker was quicker
    for (auto entry = entries_.end(); entries_.size() >= capacity_ && entry != entries_.begin();) {
      if ((--entry)->key.use_count() > 1) continue;
      index_.erase(entry->name);
      evicted.splice(evicted.end(), entries_, entry++);
    }
    entries_.push_front({std::string(name), *std::move(prepared)});
    index_.emplace(entries_.front().name, entries_.begin());
    return entries_.front().key;
  }

 private:
  struct Entry {
    std::string name;
    std::shared_ptr<const Key> key;
  };
  using Entries = std::list<Entry>;

  std::shared_ptr<const Key> Find(std::string_view name) {
    const auto found = index_.find(name);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->key;
  }

  const size_t capacity_;
  std::mutex mutex_;
  Entries entries_;  // the most recently used first
  std::unordered_map<std::string_view, typename Entries::iterator> index_;
};

// The two kinds are kept apart, so the public keys that callers send cannot evict signing keys.
class KeyCache {
 public:
  explicit KeyCache(size_t capacity_of_each)
      : signing_(capacity_of_each), verifying_(capacity_of_each) {}

  Result<std::shared_ptr<const SigningKey>> Get(Worker& worker, const KeyPair& pair) {
    return signing_.Get({reinterpret_cast<const char*>(&pair.serial), sizeof pair.serial}, [&] {
      return worker.PrepareSigningKey(pair.algorithm(), pair.private_key);
    });
  }

  Result<std::shared_ptr<const VerifyingKey>> Get(Worker& worker, const PublicKey& key) {
    return verifying_.Get(AsText(key.bytes),
                          [&] { return worker.PrepareVerifyingKey(key.algorithm, key.bytes); });
  }

 private:
  LruCache<SigningKey> signing_;
  LruCache<VerifyingKey> verifying_;
};

}  // namespace sigmill
