// Runs under Valgrind with the seed and rnd marked as undefined. Memcheck then reports each branch
// and each address that depends on a secret, unless the code has declassified the value.
#include <valgrind/memcheck.h>

#include <cstdio>

#include "cpu_fallback/cpu_backends.h"
#include "tests/known_answers/suite.h"

namespace sigmill::known_answers {
namespace {

void SignWithSecrets(CpuBackend& backend, Algorithm algorithm, bool plant_leak) {
  constexpr size_t kMessages = 12;
  Seed seed{7};
  std::vector<Seed> rnd(kMessages);
  for (size_t i = 0; i < kMessages; ++i) rnd[i][0] = static_cast<uint8_t>(i);
  VALGRIND_MAKE_MEM_UNDEFINED(seed.data(), seed.size());
  VALGRIND_MAKE_MEM_UNDEFINED(rnd.data(), kMessages * kSeedBytes);

  const auto pair = KeyPair::FromSeed(backend, algorithm, seed);
  if (plant_leak && pair->private_key[MlDsa44::kS1Offset] == 0) std::puts("a branch on s1");
  const auto worker = Must(backend.NewWorker());
  const auto key = Must(worker->PrepareSigningKey(algorithm, pair->private_key));
  Buffer signatures(kMessages * SignatureBytes(algorithm));
  std::vector<SignItem> items;
  for (size_t i = 0; i < kMessages; ++i) {
    items.push_back({key.get(), {}, rnd[i].data(), &signatures[i * SignatureBytes(algorithm)]});
  }
  Must(worker->Sign(algorithm, items));
}

}  // namespace
}  // namespace sigmill::known_answers

int main(int argc, char** argv) {
  if (argc < 2 || RUNNING_ON_VALGRIND == 0) {
    std::fputs("usage: valgrind --error-exitcode=1 PROGRAM BACKEND [plant-leak]\n", stderr);
    return 2;
  }
  auto backend = sigmill::NewCpuBackend(argv[1]);
  if (!backend.ok()) {
    std::printf("skipped: %s\n", backend.error().message.c_str());
    return 77;
  }
  for (const sigmill::Algorithm algorithm : sigmill::kAlgorithms) {
    sigmill::known_answers::SignWithSecrets(**backend, algorithm, argc > 2);
  }
}
