#include "host/crossover.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "mldsa/key.h"

namespace sigmill {
namespace {

using Seconds = std::chrono::duration<double>;
constexpr Algorithm kAlgorithm = Algorithm::kMlDsa65;

// The better of two runs: the first may have to load the kernels.
Result<Seconds> TimeBatch(Worker& worker, const KeyPair& pair, size_t count) {
  auto key = worker.PrepareSigningKey(kAlgorithm, pair.private_key);
  SIGMILL_TRY(key);
  std::vector<Seed> rnd(count);
  std::vector<uint8_t> signatures(count * SignatureBytes(kAlgorithm));
  std::vector<SignItem> items;
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(rnd[i].data(), &i, sizeof i);
    items.push_back({key->get(), {}, rnd[i].data(), &signatures[i * SignatureBytes(kAlgorithm)]});
  }
  Seconds best = Seconds::max();
  for (int run = 0; run < 2; ++run) {
    const auto start = std::chrono::steady_clock::now();
    SIGMILL_TRY(worker.Sign(kAlgorithm, items));
    best = std::min<Seconds>(best, std::chrono::steady_clock::now() - start);
  }
  return best;
}

}  // namespace

Result<size_t> MeasureCrossover(Worker& gpu, CpuBackend& cpu, int cpu_threads, size_t largest) {
  constexpr size_t kCpuItems = 64;
  const auto pair = KeyPair::FromSeed(cpu, kAlgorithm, {});
  auto cpu_worker = cpu.NewWorker();
  SIGMILL_TRY(cpu_worker);
  auto cpu_time = TimeBatch(**cpu_worker, *pair, kCpuItems);
  SIGMILL_TRY(cpu_time);

  for (size_t count = 2; count < largest; count *= 2) {
    auto gpu_time = TimeBatch(gpu, *pair, count);
    SIGMILL_TRY(gpu_time);
    const Seconds item_time = *cpu_time / kCpuItems;
    if (*gpu_time < item_time * std::max(1.0, static_cast<double>(count) / cpu_threads)) {
      return count;
    }
    // Larger batches are slower still, and start-up should not be.
    if (*gpu_time > std::chrono::milliseconds(20)) break;
  }
  return largest;
}

}  // namespace sigmill
