#include "host/cuda/key_pool.h"

#include <algorithm>
#include <tuple>

#include "mldsa/message.h"
#include "mldsa/secret.h"

namespace sigmill::cuda {

void KeyPool::LayOut(Arena& device, Arena& pinned) {
  for (const Algorithm algorithm : kAlgorithms) {
    key_bytes_ = std::max(key_bytes_, options_.pipeline(algorithm).key_bytes);
  }
  pinned_staging_ = pinned.Take<uint8_t>(PrivateKeyBytes(kLargest));
  device_staging_ = device.Take<uint32_t>(PrivateKeyBytes(kLargest) / 4);
  free_.resize(options_.keys);
  for (void*& place : free_) place = device.Take<uint8_t>(key_bytes_);
}

Result<std::unique_ptr<SigningKey>> KeyPool::PrepareSigningKey(Algorithm algorithm, Bytes sk) {
  Result<void*> place = Fill(algorithm, sk, true);
  SIGMILL_TRY(place);
  WideSeed tr;
  std::copy_n(&sk[MlDsa44::kTrOffset], tr.size(), tr.data());  // the same in all parameter sets
  return std::make_unique<PooledKey<SigningKey>>(*this, *place, tr);
}

Result<std::unique_ptr<VerifyingKey>> KeyPool::PrepareVerifyingKey(Algorithm algorithm, Bytes pk) {
  Result<void*> place = Fill(algorithm, pk, false);
  SIGMILL_TRY(place);
  return std::make_unique<PooledKey<VerifyingKey>>(*this, *place, HashPublicKey(pk));
}

Result<void*> KeyPool::TakePlace() {
  const std::lock_guard lock(free_mutex_);
  if (free_.empty()) {
    return Error{"all " + std::to_string(options_.keys) + " places for keys are in use"};
  }
  void* const place = free_.back();
  free_.pop_back();
  return place;
}

Result<void*> KeyPool::Fill(Algorithm algorithm, Bytes encoded, bool is_private) {
  Result<void*> place = TakePlace();
  SIGMILL_TRY(place);
  const kernels::KeyJob job = {device_staging_, *place, is_private};
  const std::lock_guard lock(staging_mutex_);
  std::ranges::copy(encoded, pinned_staging_);
  const Result<> filled = driver_.Run([this, algorithm, job, size = encoded.size()]() -> Result<> {
    const kernels::Pipeline pipeline = options_.pipeline(algorithm);
    SIGMILL_TRY(stream_.Upload(device_staging_, pinned_staging_, size));
    SIGMILL_TRY(stream_.Launch(pipeline.expand_a, job, 1));
    SIGMILL_TRY(stream_.Launch(pipeline.pack, job, 1));
    SIGMILL_TRY(stream_.Zero(device_staging_, size));
    return stream_.Finish();  // from here on, other streams may read the key
  });
  if (!filled.ok()) {  // the upload may still read; if the driver is wedged, the wipe wins
    std::ignore = driver_.RunAnyway([this] { return stream_.Finish(); });
  }
  Wipe(pinned_staging_, encoded.size());
  SIGMILL_TRY(filled);
  return place;
}

void KeyPool::Release(void* place) {
  PostWipe([this, place]() -> Result<> {
    SIGMILL_TRY(stream_.Zero(place, key_bytes_));
    return stream_.Finish();
  });
  const std::lock_guard lock(free_mutex_);
  free_.push_back(place);
}

}  // namespace sigmill::cuda
