#include "host/self_test.h"

#include <array>
#include <string>
#include <vector>

#include "mldsa/key.h"
#include "mldsa/shake.h"

namespace sigmill {
namespace {

// More than the widest vector has lanes, so that a lane is refilled.
constexpr size_t kMessages = 9;

// The first 16 bytes of SHAKE128(pk | sk | signatures). The reference back end gave these, and the
// tests hold it to NIST's vectors.
constexpr std::array<std::string_view, 3> kDigests = {
    "c0ffd9d3fab570fd40c09eac02976963",
    "97fe8c84c939b1fcd540f53f40321640",
    "e6bd9a00df7cabebc5eea1832e577480",
};

std::string Hex(Bytes bytes) {
  std::string text;
  for (const uint8_t byte : bytes) {
    for (const int digit : {byte >> 4, byte & 15}) text += "0123456789abcdef"[digit];
  }
  return text;
}

Result<> Check(Worker& worker, const CpuBackend& generator, Algorithm algorithm) {
  Shake128 source;
  source.Absorb(AsBytes(Name(algorithm)));
  const auto pair = KeyPair::FromSeed(generator, algorithm, source.Squeeze<kSeedBytes>());
  auto signing_key = worker.PrepareSigningKey(algorithm, pair->private_key);
  SIGMILL_TRY(signing_key);
  auto verifying_key = worker.PrepareVerifyingKey(algorithm, pair->public_key.bytes);
  SIGMILL_TRY(verifying_key);

  const auto noise = source.Squeeze<512>();
  const size_t size = SignatureBytes(algorithm);
  std::vector<uint8_t> signatures(kMessages * size);
  std::vector<SignItem> to_sign;
  std::vector<VerifyItem> to_verify;
  for (size_t i = 0; i < kMessages; ++i) {
    const Bytes bytes = Bytes(noise).subspan(i);
    const Message message = i == kMessages - 1 ? Message::Mu(bytes.first(kWideSeedBytes))
                                               : Message::Pure(bytes.first(34 * i), bytes.last(i));
    to_sign.push_back({signing_key->get(), message, &noise[kSeedBytes * i], &signatures[i * size]});
    to_verify.push_back({verifying_key->get(), message, Bytes(signatures).subspan(i * size, size)});
  }
  const std::vector<const VerifyingKey*> verifiers(kMessages, verifying_key->get());
  SIGMILL_TRY(worker.Sign(algorithm, to_sign, {verifiers}));
  Shake128 digest;
  digest.Absorb(pair->public_key.bytes).Absorb(pair->private_key).Absorb(signatures);
  if (const std::string got = Hex(digest.Squeeze<16>());
      got != kDigests[static_cast<size_t>(algorithm)]) {
    return Error{"the keys and signatures are wrong (digest " + got + ")"};
  }

  signatures[size / 2] ^= 1;  // in the first signature
  SIGMILL_TRY(worker.Verify(algorithm, to_verify));
  for (size_t i = 0; i < kMessages; ++i) {
    if (to_verify[i].valid != (i != 0)) return Error{"verification gives a wrong answer"};
  }
  return {};
}

}  // namespace

Result<> SelfTest(Worker& worker, const CpuBackend& generator) {
  for (const Algorithm algorithm : kAlgorithms) {
    if (const Result<> result = Check(worker, generator, algorithm); !result.ok()) {
      return Error{
          "the " + std::string(Name(algorithm)) + " self-test failed: " + result.error().message,
          result.error().needs_restart};
    }
  }
  return {};
}

Result<> SelfTest(CpuBackend& backend) {
  auto worker = backend.NewWorker();
  SIGMILL_TRY(worker);
  return SelfTest(**worker, backend);
}

Result<std::vector<std::unique_ptr<cuda::GpuWorker>>> OpenTestedStreams(
    cuda::Gpu& gpu, const CpuBackend& generator) {
  std::vector<std::unique_ptr<cuda::GpuWorker>> workers;
  while (workers.size() < gpu.options().streams) {
    auto opened = gpu.NewGpuWorker();
    SIGMILL_TRY(opened);
    cuda::GpuWorker& worker = *workers.emplace_back(*std::move(opened));
    worker.UseTinyLaunch(true);
    SIGMILL_TRY(SelfTest(worker, generator));
    worker.UseTinyLaunch(false);
  }
  SIGMILL_TRY(SelfTest(*workers.front(), generator));  // many blocks, of several warps
  return workers;
}

}  // namespace sigmill
