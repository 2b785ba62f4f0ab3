// The prepared keys on one device: a fixed number of places, filled by the offline kernels.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "host/cuda/gpu.h"
#include "host/cuda/stream.h"
#include "mldsa/backend.h"

namespace sigmill::cuda {

class KeyPool;

// Holds its place for as long as it lives, so no batch can lose a key that it was given.
template <class Base>
struct PooledKey final : Base {
  PooledKey(KeyPool& owner, void* place, const WideSeed& public_key_hash)
      : pool(owner), device_key(place), tr(public_key_hash) {}
  ~PooledKey() override;

  KeyPool& pool;
  void* const device_key;
  const WideSeed tr;
};

class KeyPool {
 public:
  KeyPool(Stream& stream, const Options& options) : stream_(stream), options_(options) {}

  Result<> Open();

  Result<std::unique_ptr<SigningKey>> PrepareSigningKey(Algorithm algorithm, Bytes sk);
  Result<std::unique_ptr<VerifyingKey>> PrepareVerifyingKey(Algorithm algorithm, Bytes pk);

  // Wipes the place. A later key's kernels follow on the same stream, and so after the wipe.
  void Release(void* place);

 private:
  Result<void*> Prepare(Algorithm algorithm, Bytes encoded, bool is_private);
  Result<> RunKernels(Algorithm algorithm, size_t size, const kernels::KeyJob& job);

  Stream& stream_;
  const Options& options_;
  size_t key_bytes_ = 0;
  uint32_t* staging_ = nullptr;  // on the device

  std::mutex mutex_;
  std::vector<void*> free_;
  Result<> health_;  // the first error, after which the pool prepares nothing
};

template <class Base>
PooledKey<Base>::~PooledKey() {
  pool.Release(device_key);
}

}  // namespace sigmill::cuda
