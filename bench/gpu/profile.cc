// Launches each kernel about once, for a profiler to watch. That runs one kernel at a time, so to
// see a full device, give a chunk the slots of all streams.
#include <cstdio>

#include "bench/gpu/rig.h"
#include "tests/known_answers/suite.h"

namespace sigmill::bench {

using known_answers::Must;

void Profile(Settings& settings) {
  const Algorithm algorithm = settings.ParameterSet();
  cuda::Options options = CudaOptions(settings);
  options.hang_timeout = options.driver_timeout = std::chrono::hours(1);  // a profiler is slow
  const auto gpu = Must(cuda::OpenDevice(static_cast<int>(settings.Number("gpu", 0)), options));
  settings.ExpectAllUsed();
  const auto worker = Must(gpu->NewGpuWorker());
  const auto pair = KeyPair::FromSeed(*NewBestCpuBackend(), algorithm, {});
  const auto signing_key = Must(worker->PrepareSigningKey(algorithm, pair->private_key));
  const auto verifying_key = Must(worker->PrepareVerifyingKey(algorithm, pair->public_key.bytes));

  const size_t size = SignatureBytes(algorithm);
  std::vector<Seed> texts(gpu->options().slots);
  const auto pinned = Must(gpu->AllocatePinned(texts.size() * size));
  uint8_t* const signatures = pinned.get();
  worker->UseDirectly({signatures, texts.size() * size});
  std::vector<SignItem> items;
  for (size_t i = 0; i < texts.size(); ++i) {
    std::memcpy(texts[i].data(), &i, sizeof i);
    items.push_back(
        {signing_key.get(), Message::Pure(texts[i]), texts[i].data(), &signatures[i * size]});
  }
  const std::vector<const VerifyingKey*> verifiers(items.size(), verifying_key.get());
  Must(worker->Sign(algorithm, items, {verifiers}));
  const cuda::SigningCounts counts = worker->TakeCounts();
  std::printf("%zu attempts gave %zu valid signatures\n", counts.attempts, counts.signatures);
}

}  // namespace sigmill::bench
