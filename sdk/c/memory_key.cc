// A key in this process, which the fastest CPU back end uses on the caller's own thread.
#include <sys/random.h>

#include "cpu_fallback/cpu_backends.h"
#include "host/self_test.h"
#include "sdk/c/fork.h"
#include "sdk/c/key.h"

namespace sigmill::capi {
namespace {

template <class T>
T OrThrow(Result<T> result, sigmill_status status = SIGMILL_INTERNAL) {
  if (!result.ok()) throw Failure(status, result.error().message);
  return *std::move(result);
}

// Straight from the kernel, so that no two children of a fork draw the same.
void Draw(Seed& seed) {
  if (TEMP_FAILURE_RETRY(getrandom(seed.data(), seed.size(), 0)) != kSeedBytes) {
    throw Failure(SIGMILL_INTERNAL, "the random number generator failed");
  }
}

// It lasts as long as the process, since the host's threads may sign while that exits.
struct Cpu {
  static Cpu& Get(const ForkLock& /*held*/) {
    static Cpu* tested = nullptr;
    if (tested == nullptr) {
      auto cpu = std::make_unique<Cpu>();
      OrThrow(SelfTest(*cpu->backend));
      tested = cpu.release();
    }
    return *tested;
  }

  const std::unique_ptr<CpuBackend> backend = NewBestCpuBackend();
  std::vector<std::unique_ptr<Worker>> idle;
};

CpuBackend& TestedBackend() { return *Cpu::Get(ForkLock()).backend; }

// A worker for the length of one call.
class WorkerLease {
 public:
  WorkerLease() {
    const ForkLock lock;
    Cpu& cpu = Cpu::Get(lock);
    if (cpu.idle.empty()) cpu.idle.push_back(OrThrow(cpu.backend->NewWorker()));
    worker_ = std::move(cpu.idle.back());
    cpu.idle.pop_back();
  }
  ~WorkerLease() {
    const ForkLock lock;
    Cpu::Get(lock).idle.push_back(std::move(worker_));
  }

  Worker* operator->() const { return worker_.get(); }

 private:
  std::unique_ptr<Worker> worker_;
};

class MemoryKey final : public Key {
 public:
  explicit MemoryKey(Description key) : key_(std::move(key)) {}

  Description Describe() override { return key_; }
  std::vector<Description> MuKeys(bool /*signing*/) override { return {key_}; }

  std::vector<Outcome> Sign(std::span<const SignTask> tasks, bool deterministic,
                            uint32_t /*version*/) override {
    if (key_.pair == nullptr) throw Failure(SIGMILL_KEY_UNUSABLE, "a public key cannot sign");
    const WorkerLease worker;
    const SigningKey* const prepared = Once(
        signing_, [&] { return worker->PrepareSigningKey(algorithm(), key_.pair->private_key); });
    std::vector<Outcome> outcomes(tasks.size());
    std::vector<Secret<Seed>> rnd(tasks.size());
    std::vector<SignItem> items;
    for (size_t i = 0; const auto& [message, signature] : tasks) {
      if (auto weak = message.hash ? PreHashFault(*message.hash, algorithm()) : std::nullopt) {
        outcomes[i] = {SIGMILL_BAD_ARGUMENT, *std::move(weak)};
      } else {
        if (!deterministic) Draw(rnd[i]);
        items.push_back({prepared, message, rnd[i].data(), signature->bytes});
        signature->size = SignatureBytes(algorithm());
      }
      ++i;
    }
    OrThrow(worker->Sign(algorithm(), items));
    return outcomes;
  }

  std::vector<Outcome> Verify(std::span<const Claim> claims, uint32_t /*version*/) override {
    const WorkerLease worker;
    const VerifyingKey* const prepared = Once(verifying_, [&] {
      return worker->PrepareVerifyingKey(algorithm(), key_.public_key->bytes);
    });
    std::vector<VerifyItem> items;
    for (const Claim& claim : claims) items.push_back({prepared, claim.message, claim.signature});
    OrThrow(worker->Verify(algorithm(), items));
    std::vector<Outcome> outcomes;
    for (const VerifyItem& item : items) {
      outcomes.push_back({item.valid ? SIGMILL_OK : SIGMILL_INVALID_SIGNATURE});
    }
    return outcomes;
  }

 private:
  [[nodiscard]] Algorithm algorithm() const { return key_.public_key->algorithm; }

  // Not std::call_once, which a fork could catch halfway. Of two that race, the first is kept.
  template <class T>
  static const T* Once(std::unique_ptr<T>& kept, auto prepare) {
    if (const ForkLock lock; kept != nullptr) return kept.get();
    std::unique_ptr<T> fresh = OrThrow(prepare());
    const ForkLock lock;
    if (kept == nullptr) kept = std::move(fresh);
    return kept.get();
  }

  const Description key_;
  std::unique_ptr<SigningKey> signing_;
  std::unique_ptr<VerifyingKey> verifying_;
};

}  // namespace

std::shared_ptr<Key> NewMemoryKey(Algorithm algorithm, const keys::Parts& parts) {
  if (parts.seed || parts.expanded) {
    const auto pair =
        OrThrow(keys::Assemble(TestedBackend(), algorithm, parts), SIGMILL_BAD_ARGUMENT);
    return std::make_shared<MemoryKey>(Description{0, {pair, &pair->public_key}, {}, pair});
  }
  if (!parts.public_key || parts.public_key->size() != PublicKeyBytes(algorithm)) {
    throw Failure(SIGMILL_BAD_ARGUMENT, "a public key of " + std::string(Name(algorithm)) +
                                            " has " + std::to_string(PublicKeyBytes(algorithm)) +
                                            " bytes");
  }
  return std::make_shared<MemoryKey>(Description{0, PublicKey::FromRaw(*parts.public_key)});
}

std::shared_ptr<Key> GenerateMemoryKey(Algorithm algorithm) {
  Secret<Seed> seed{};
  Draw(seed);
  return NewMemoryKey(algorithm, {.seed = Bytes(seed)});
}

}  // namespace sigmill::capi
