#include "host/cuda/key_pool.h"

#include <algorithm>

#include "mldsa/message.h"
#include "mldsa/secret.h"

namespace sigmill::cuda {
namespace {

constexpr size_t kStagingBytes = MlDsa87::kPrivateKeyBytes;

}  // namespace

Result<> KeyPool::Open() {
  for (const Algorithm algorithm : kAlgorithms) {
    key_bytes_ = std::max(key_bytes_, options_.pipeline(algorithm).key_bytes);
  }
  const auto carve = [&](Arena arena) {
    staging_ = arena.Take<uint32_t>(kStagingBytes / 4);
    free_.resize(options_.keys);
    for (void*& place : free_) place = arena.Take<uint8_t>(key_bytes_);
    return arena.used();
  };
  SIGMILL_TRY(stream_.Open(carve(Arena()), kStagingBytes));
  carve(Arena(stream_.device_memory()));
  return {};
}

Result<std::unique_ptr<SigningKey>> KeyPool::PrepareSigningKey(Algorithm algorithm, Bytes sk) {
  Result<void*> place = Prepare(algorithm, sk, true);
  SIGMILL_TRY(place);
  WideSeed tr;
  std::copy_n(&sk[MlDsa44::kTrOffset], tr.size(), tr.data());  // the same in all parameter sets
  return std::make_unique<PooledKey<SigningKey>>(*this, *place, tr);
}

Result<std::unique_ptr<VerifyingKey>> KeyPool::PrepareVerifyingKey(Algorithm algorithm, Bytes pk) {
  Result<void*> place = Prepare(algorithm, pk, false);
  SIGMILL_TRY(place);
  return std::make_unique<PooledKey<VerifyingKey>>(*this, *place, HashPublicKey(pk));
}

Result<void*> KeyPool::Prepare(Algorithm algorithm, Bytes encoded, bool is_private) {
  const std::lock_guard lock(mutex_);
  SIGMILL_TRY(health_);
  if (free_.empty()) {
    return Error{"all " + std::to_string(options_.keys) + " places for keys are in use"};
  }
  void* const place = free_.back();
  free_.pop_back();
  std::ranges::copy(encoded, static_cast<uint8_t*>(stream_.pinned_memory()));
  health_ = RunKernels(algorithm, encoded.size(), {staging_, place, is_private});
  Wipe(stream_.pinned_memory(), encoded.size());
  SIGMILL_TRY(health_);
  return place;
}

Result<> KeyPool::RunKernels(Algorithm algorithm, size_t size, const kernels::KeyJob& job) {
  const kernels::Pipeline pipeline = options_.pipeline(algorithm);
  SIGMILL_TRY(stream_.Select());
  SIGMILL_TRY(stream_.Upload(staging_, stream_.pinned_memory(), size));
  SIGMILL_TRY(stream_.Launch(pipeline.expand_a, job, 1));
  SIGMILL_TRY(stream_.Launch(pipeline.pack, job, 1));
  SIGMILL_TRY(stream_.Zero(staging_, size));
  return stream_.Wait();  // from here on, other streams may read the key
}

void KeyPool::Release(void* place) {
  const std::lock_guard lock(mutex_);
  if (health_.ok()) health_ = stream_.Select();
  if (health_.ok()) health_ = stream_.Zero(place, key_bytes_);
  free_.push_back(place);
}

}  // namespace sigmill::cuda
