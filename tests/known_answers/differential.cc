// The best CPU back end against mldsa-native, on random keys, lengths, contexts and rnd.
//
//   sigmill-differential FOLDER SIGNATURES SEED       for each parameter set
#include <atomic>
#include <cstdio>
#include <future>
#include <random>
#include <thread>

#include "bench/cpu/mldsa_native.h"
#include "cpu_fallback/cpu_backends.h"
#include "tests/known_answers/cases.h"

namespace sigmill::known_answers {
namespace {

constexpr size_t kRound = 100;  // signatures in one batch, under two new keys

class Round {
 public:
  Round(const bench::MldsaNativeApi& peer, CpuBackend& backend, Algorithm algorithm, uint64_t seed)
      : peer_(peer), backend_(backend), algorithm_(algorithm), random_(seed) {}

  void Compare(Worker& worker) {
    const Key keys[] = {NewKey(worker), NewKey(worker)};
    std::vector<Case> cases(kRound);
    std::vector<SignItem> to_sign;
    std::vector<VerifyItem> to_verify;
    std::vector<const Key*> key_of;
    for (Case& c : cases) {
      const Key& key = *key_of.emplace_back(&keys[random_() % 2]);
      c.payload = Random(random_() % (random_() % 50 == 0 ? 5000 : 300));
      c.context = Random(random_() % 2 == 0 ? 0 : random_() % (kMaxContextBytes + 1));
      if (random_() % 4 != 0) c.rnd = Random(kSeedBytes);
      c.signature.resize(SignatureBytes(algorithm_));
      to_sign.push_back({key.signing.get(), c.message(), c.rnd.data(), c.signature.data()});
      to_verify.push_back({key.verifying.get(), c.message(), c.signature});
    }
    Must(worker.Sign(algorithm_, to_sign));

    for (size_t i = 0; i < kRound; ++i) {
      Case& c = cases[i];
      Buffer prefix = {0, static_cast<uint8_t>(c.context.size())};
      std::ranges::copy(c.context, std::back_inserter(prefix));
      Buffer theirs(c.signature.size());
      size_t size = 0;
      peer_.sign(theirs.data(), &size, c.payload.data(), c.payload.size(), prefix.data(),
                 prefix.size(), c.rnd.data(), key_of[i]->pair->private_key.data(), 0);
      Require(theirs == c.signature, "a signature differs");
      c.valid = true;
      if (i % 10 != 0) continue;
      // One in ten is spoilt, as often in its hints as anywhere else, and the peer judges it.
      c.signature[size - 1 - random_() % (i % 20 == 0 ? 90 : size)] ^= 1 << random_() % 8;
      c.valid = peer_.verify(c.signature.data(), size, c.payload.data(), c.payload.size(),
                             c.context.data(), c.context.size(),
                             key_of[i]->pair->public_key.bytes.data()) == 0;
    }
    Must(worker.Verify(algorithm_, to_verify));
    Require(std::ranges::equal(cases, to_verify, {}, &Case::valid, &VerifyItem::valid),
            "a verdict differs");
  }

 private:
  struct Key {
    std::shared_ptr<const KeyPair> pair;
    std::unique_ptr<SigningKey> signing;
    std::unique_ptr<VerifyingKey> verifying;
  };

  Buffer Random(size_t size) {
    Buffer bytes(size);
    std::ranges::generate(bytes, std::ref(random_));
    return bytes;
  }

  Key NewKey(Worker& worker) {
    Seed seed;
    std::ranges::generate(seed, std::ref(random_));
    const auto pair = KeyPair::FromSeed(backend_, algorithm_, seed);
    Buffer pk(PublicKeyBytes(algorithm_));
    Buffer sk(PrivateKeyBytes(algorithm_));
    peer_.generate(pk.data(), sk.data(), seed.data());
    Require(pk == pair->public_key.bytes && sk == PrivateKeyOf(*pair), "a key differs");
    return {pair, Must(worker.PrepareSigningKey(algorithm_, sk)),
            Must(worker.PrepareVerifyingKey(algorithm_, pk))};
  }

  const bench::MldsaNativeApi& peer_;
  CpuBackend& backend_;
  const Algorithm algorithm_;
  std::mt19937_64 random_;
};

void Compare(const std::string& folder, Algorithm algorithm, size_t rounds, uint64_t seed) {
  const std::string name(Name(algorithm));
  void* const library = dlopen((folder + "/" + name + ".so").c_str(), RTLD_NOW | RTLD_LOCAL);
  Require(library != nullptr, "mldsa-native is not in " + folder);
  const bench::MldsaNativeApi peer(library);
  const std::unique_ptr<CpuBackend> backend = NewBestCpuBackend();
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> threads(std::thread::hardware_concurrency());
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      const auto worker = Must(backend->NewWorker());
      for (size_t round = next++; round < rounds; round = next++) {
        Round(peer, *backend, algorithm, seed << 32 | round).Compare(*worker);
      }
    });
  }
  for (std::future<void>& thread : threads) thread.get();
  std::printf("%s on %s: %zu signatures under %zu keys agree with mldsa-native\n", name.c_str(),
              std::string(backend->name()).c_str(), rounds * kRound, 2 * rounds);
}

}  // namespace
}  // namespace sigmill::known_answers

int main(int argc, char** argv) try {
  using namespace sigmill::known_answers;
  Require(argc == 4, "usage: sigmill-differential FOLDER SIGNATURES SEED");
  for (const sigmill::Algorithm algorithm : sigmill::kAlgorithms) {
    Compare(argv[1], algorithm, sigmill::CeilDiv<size_t>(std::stoull(argv[2]), kRound),
            std::stoull(argv[3]));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
