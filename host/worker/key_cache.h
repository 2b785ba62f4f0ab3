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

#include "host/options.h"
#include "mldsa/backend.h"
#include "mldsa/key.h"

namespace sigmill {

// Evicts the least recently used key that no batch holds.
template <class Key>
class LruCache {
 public:
  LruCache(size_t capacity, KeyCacheCounts& counts) : capacity_(capacity), counts_(counts) {}

  template <class Prepare>
  Result<std::shared_ptr<const Key>> Get(std::string_view name, Prepare prepare) {
    std::unique_lock lock(mutex_);
    if (auto key = Find(name)) {
      ++counts_.hits;
      return key;
    }
    ++counts_.misses;
    lock.unlock();
    Result<std::unique_ptr<Key>> prepared = prepare();
    SIGMILL_TRY(prepared);
    Entries evicted;  // destroyed without the lock

    const std::lock_guard relock(mutex_);
    if (auto key = Find(name)) return key;  // another worker was quicker
    counts_.evictions += Shrink(capacity_ - 1, evicted);
    entries_.push_front({std::string(name), *std::move(prepared)});
    index_.emplace(entries_.front().name, entries_.begin());
    return entries_.front().key;
  }

  // These two destroy under the lock, so that a key's place is free for the next Get, and so that
  // nothing is still being destroyed once Clear has returned.
  void Erase(std::string_view name) {
    const std::lock_guard lock(mutex_);
    if (const auto found = index_.extract(name)) entries_.erase(found.mapped());
  }
  void Clear() {
    const std::lock_guard lock(mutex_);
    index_.clear();
    entries_.clear();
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

  size_t Shrink(size_t size, Entries& evicted) {
    for (auto entry = entries_.end(); entries_.size() > size && entry != entries_.begin();) {
      if ((--entry)->key.use_count() > 1) continue;
      index_.erase(entry->name);
      evicted.splice(evicted.end(), entries_, entry++);
    }
    return evicted.size();
  }

  const size_t capacity_;
  KeyCacheCounts& counts_;
  std::mutex mutex_;
  Entries entries_;  // the most recently used first
  std::unordered_map<std::string_view, typename Entries::iterator> index_;
};

// The two kinds are kept apart, so the public keys that callers send cannot evict signing keys. A
// signing key is wiped when its pair goes, if it has not been evicted before.
class KeyCache {
 public:
  KeyCache(size_t capacity_of_each, KeyCacheCounts& counts)
      : signing_(std::make_shared<SigningKeys>(capacity_of_each, counts)),
        verifying_(capacity_of_each, counts) {}
  KeyCache(const KeyCache&) = delete;
  ~KeyCache() { signing_->Clear(); }  // a pair that is just going may keep the empty cache alive

  // The pair must live for as long as the prepared key is held.
  Result<std::shared_ptr<const SigningKey>> Get(Worker& worker, const KeyPair& pair) {
    return signing_->Get(NameOf(pair.serial), [&] {
      pair.TellWhenGone(signing_);
      return worker.PrepareSigningKey(pair.algorithm(), pair.private_key);
    });
  }

  Result<std::shared_ptr<const VerifyingKey>> Get(Worker& worker, const PublicKey& key) {
    return verifying_.Get(AsText(key.bytes),
                          [&] { return worker.PrepareVerifyingKey(key.algorithm, key.bytes); });
  }

 private:
  static std::string_view NameOf(const uint64_t& serial) {
    return {reinterpret_cast<const char*>(&serial), sizeof serial};
  }

  struct SigningKeys final : LruCache<SigningKey>, KeyWatcher {
    using LruCache::LruCache;
    void Forget(uint64_t serial) override { Erase(NameOf(serial)); }
  };

  const std::shared_ptr<SigningKeys> signing_;
  LruCache<VerifyingKey> verifying_;
};

}  // namespace sigmill
