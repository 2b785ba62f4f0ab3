// Only the bytes of another back end can show that a GPU has not used a y twice.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <future>
#include <random>
#include <thread>

#include "bench/gpu/rig.h"
#include "mldsa/shake.h"
#include "tests/known_answers/suite.h"

namespace sigmill::bench {
namespace {

using known_answers::Buffer;
using known_answers::Must;
using known_answers::Require;

constexpr size_t kKeys = 3;
constexpr size_t kMaxMessageBytes = 300;

// A worker with its prepared keys.
struct Side {
  Side(std::unique_ptr<Worker> own, std::span<const std::shared_ptr<const KeyPair>> pairs)
      : algorithm(pairs[0]->algorithm()), worker(std::move(own)) {
    for (const auto& pair : pairs) {
      keys.push_back(Must(worker->PrepareSigningKey(algorithm, pair->private_key)));
      public_keys.push_back(Must(worker->PrepareVerifyingKey(algorithm, pair->public_key.bytes)));
    }
  }

  // Item i has rnd and message from the noise at 32 * i.
  Buffer Sign(Bytes noise, size_t count, bool verify) {
    Buffer signatures(count * SignatureBytes(algorithm));
    std::vector<SignItem> items(count);
    std::vector<const VerifyingKey*> verifiers;
    for (size_t i = 0; i < count; ++i) {
      const Bytes own = noise.subspan(kSeedBytes * i);
      items[i] = {keys[i % kKeys].get(), Message::Pure(own.first(i % kMaxMessageBytes)), own.data(),
                  &signatures[i * SignatureBytes(algorithm)]};
      if (verify) verifiers.push_back(public_keys[i % kKeys].get());
    }
    Must(worker->Sign(algorithm, items, {verifiers}));
    return signatures;
  }

  Algorithm algorithm;
  std::unique_ptr<Worker> worker;
  std::vector<std::unique_ptr<SigningKey>> keys;
  std::vector<std::unique_ptr<VerifyingKey>> public_keys;
};

}  // namespace

void Compare(Settings& settings) {
  const Algorithm algorithm = settings.ParameterSet();
  const size_t count = settings.Number("count", 1'000'000);
  const uint64_t seed = settings.Number("seed", std::random_device()() % 1'000'000'000);
  const auto gpu =
      Must(cuda::OpenDevice(static_cast<int>(settings.Number("gpu", 0)), CudaOptions(settings)));
  settings.ExpectAllUsed();
  const auto cpu = NewBestCpuBackend();
  std::vector<std::shared_ptr<const KeyPair>> pairs;
  for (uint8_t k = 0; k < kKeys; ++k) pairs.push_back(KeyPair::FromSeed(*cpu, algorithm, {k}));

  std::atomic<uint64_t> next_batch = 0;
  std::atomic<size_t> claimed = 0;
  std::atomic<size_t> compared = 0;
  const auto work = [&] {
    Side on_gpu(Must(gpu->NewWorker()), pairs);
    Side on_cpu(Must(cpu->NewWorker()), pairs);
    while (true) {
      const std::array<uint64_t, 2> label = {seed, next_batch++};
      // Sizes from 1 to several times the slots, most of them small.
      const size_t wanted = 1 + (gpu->options().slots * 5 / 2 >> (label[1] % 16));
      const size_t first = claimed.fetch_add(wanted);
      if (first >= count) return;
      const size_t size = std::min(wanted, count - first);
      Buffer noise(kSeedBytes * size + kMaxMessageBytes);
      Shake128().Absorb(std::bit_cast<std::array<uint8_t, 16>>(label)).Squeeze(noise);
      Require(on_gpu.Sign(noise, size, true) == on_cpu.Sign(noise, size, false),
              "the GPU and the CPU differ, with seed=" + std::to_string(seed));
      compared += size;
    }
  };
  std::vector<std::future<void>> threads(std::clamp(std::thread::hardware_concurrency(), 2U, 16U));
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.get();
  std::printf("%s: %zu signatures are the same on cuda and %s (seed=%zu)\n",
              std::string(Name(algorithm)).c_str(), compared.load(),
              std::string(cpu->name()).c_str(), static_cast<size_t>(seed));
}

}  // namespace sigmill::bench
