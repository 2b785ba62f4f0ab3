// The prepared keys on one device: a fixed number of places, filled by the offline kernels.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "host/cuda/stream_resources.h"
#include "mldsa/backend.h"

namespace sigmill::cuda {

class KeyPool;

// Holds its place for as long as it lives, so no batch can lose a key that it was given.
struct KeyPlace {
  KeyPlace(KeyPool& owner, void* place, const WideSeed& public_key_hash)
      : pool(owner), device_key(place), tr(public_key_hash) {}
  KeyPlace(const KeyPlace&) = delete;
  ~KeyPlace();

  KeyPool& pool;
  void* const device_key;
  const WideSeed tr;
};

template <class Base>
struct PooledKey final : Base, KeyPlace {
  using KeyPlace::KeyPlace;
};

template <class Base>
const KeyPlace& PlaceOf(const Base* key) {
  return *static_cast<const PooledKey<Base>*>(key);
}

class KeyPool final : public StreamResources {
 public:
  KeyPool(int device, const Options& options) : StreamResources(device, "keys", options) {}

  Result<std::unique_ptr<SigningKey>> PrepareSigningKey(Algorithm algorithm, Bytes sk);
  Result<std::unique_ptr<VerifyingKey>> PrepareVerifyingKey(Algorithm algorithm, Bytes pk);

  // Has the place wiped at once, without waiting. A later key's kernels follow on the same stream.
  void Release(void* place);

 private:
  void LayOut(Arena& device, Arena& pinned) override;
  Result<void*> TakePlace();
  Result<void*> Fill(Algorithm algorithm, Bytes encoded, bool is_private);

  size_t key_bytes_ = 0;

  std::mutex staging_mutex_;
  uint8_t* pinned_staging_ = nullptr;
  uint32_t* device_staging_ = nullptr;

  std::mutex free_mutex_;  // never held during a wait for the device
  std::vector<void*> free_;
};

inline KeyPlace::~KeyPlace() { pool.Release(device_key); }

}  // namespace sigmill::cuda
