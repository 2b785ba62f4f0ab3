// What the CPU back ends leave behind, and what they allocate.
#include <malloc.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <functional>

#include "base/text.h"
#include "cpu_fallback/reference/scheme.h"
#include "keys/formats/private_key.h"
#include "tests/support/engine.h"

namespace {
thread_local size_t allocations = 0;

// While it is set, every block that any thread or library frees is searched for these.
std::atomic<const std::map<std::string, std::string>*> sought = nullptr;
std::atomic<const char*> found = nullptr;

void Search(const void* memory, size_t size) {
  const auto* const secrets = sought.load();
  if (secrets == nullptr) return;
  for (const auto& [name, bytes] : *secrets) {
    if (memmem(memory, size, bytes.data(), bytes.size()) != nullptr) found = name.c_str();
  }
}

}  // namespace

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
extern "C" void __libc_free(void* memory);  // NOLINT(bugprone-reserved-identifier): glibc's
extern "C" void free(void* memory) noexcept {
  if (memory != nullptr) Search(memory, malloc_usable_size(memory));
  __libc_free(memory);
}
[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept { std::free(memory); }
#endif

namespace sigmill {
namespace {

// Runs `body` on a stack that is painted beforehand. Returns how many bytes below its caller are
// then neither paint nor zero.
size_t StackResidue(const std::function<void()>& body) {
  constexpr uint8_t kPaint = 0x5A;
  Buffer stack(size_t{1} << 20, kPaint);
  std::function<void()> run;
  size_t residue = 0;
  run = [&] {
    body();
    Search(stack.data(), static_cast<uint8_t*>(__builtin_frame_address(0)) - stack.data());
    for (const volatile uint8_t* at = stack.data(); at < __builtin_frame_address(0); ++at) {
      residue += *at != kPaint && *at != 0 ? 1 : 0;
    }
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  pthread_t thread{};
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  EXPECT_EQ(pthread_create(&thread, &attributes, start, &run), 0);
  pthread_join(thread, nullptr);
  return residue;
}

class CpuSecrets : public testing::TestWithParam<std::string_view> {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "the sanitizers have their own stack frames and allocator";
    auto opened = NewCpuBackend(GetParam());
    if (!opened.ok()) GTEST_SKIP() << opened.error().message;
    backend = *std::move(opened);
    worker = Must(backend->NewWorker());
  }

  std::unique_ptr<CpuBackend> backend;
  std::unique_ptr<Worker> worker;
};

TEST_P(CpuSecrets, AreWipedFromTheStack) {
  constexpr size_t kCallFrames = 400;  // return addresses and the like, above the wiped part
  for (const Algorithm algorithm : kAlgorithms) {
    const auto pair = TestKey(1, algorithm);
    Work work(pair, 10);
    Buffer pk(PublicKeyBytes(algorithm));
    Buffer sk(PrivateKeyBytes(algorithm));
    std::unique_ptr<SigningKey> key;
    EXPECT_LT(StackResidue([&] { backend->GenerateKey(algorithm, {1}, pk.data(), sk.data()); }),
              kCallFrames);
    EXPECT_LT(StackResidue([&] { key = Must(worker->PrepareSigningKey(algorithm, sk)); }),
              kCallFrames);
    EXPECT_LT(StackResidue([&] { Must(work.SignOn(*worker, *key)); }), kCallFrames);
    const auto own = Must(worker->PrepareVerifyingKey(algorithm, pk));
    EXPECT_LT(StackResidue([&] { std::ignore = work.VerifyOn(*worker, *own); }), kCallFrames);
    // Public keys are not wiped, which shows that the scan can find something.
    EXPECT_GT(StackResidue([&] { Must(worker->PrepareVerifyingKey(algorithm, pk)); }), kCallFrames);
  }
}

// From a key's file to its signature and back to a file, in each form.
TEST_P(CpuSecrets, LeaveNoCopyInFreedMemoryOrOnTheStack) {
  using Set = MlDsa44;
  using keys::Form;
  using keys::Format;
  const auto pair = KeyPair::FromSeed(*backend, Set::kAlgorithm, Shake128().Squeeze<kSeedBytes>());
  const auto sk = reference::SkDecode<Set>(pair->private_key.data());
  const auto part = [](const auto& bytes, size_t first) {
    return std::string(reinterpret_cast<const char*>(bytes.data()) + first, 16);
  };
  const WideSeed mu = ComputeMu(sk.tr, Message::Pure(AsBytes("message 0")));
  const WideSeed rho_2 = Shake256().Absorb(sk.key).Absorb(Seed()).Absorb(mu).Squeeze<64>();
  const auto y = reference::ExpandMask<Set>(rho_2, 0);
  Buffer packed_y(Set::kZBytes);
  reference::BitPack(y[0], Set::kZBits, Set::kGamma1, packed_y.data());
  const keys::Passphrase passphrase = SecretBytes{'p'};
  std::vector<SecretBytes> files = {
      *keys::EncodePrivateKey(*pair, Form::kSeed, Format::kPem, {}),
      *keys::EncodePrivateKey(*pair, Form::kSeed, Format::kJwk, {}),
      *keys::EncodePrivateKey(*pair, Form::kBoth, Format::kDer, passphrase),
      *keys::EncodePrivateKey(*pair, Form::kExpanded, Format::kRaw, {})};
  const std::map<std::string, std::string> secrets = {
      {"the seed", part(pair->seed, 16)},
      {"the seed in PEM", part(files[0], 64)},
      {"the seed in a JWK", part(Base64Url(pair->seed), 0)},
      {"K", part(sk.key, 16)},
      {"s1, packed", part(pair->private_key, Set::kS1Offset + 16)},
      {"s1", std::string(reinterpret_cast<const char*>(sk.s1[0].data()), 128)},
      {"NTT(s1)", part(reference::Ntt(sk.s1[0]), 16)},
      {"mu", part(mu, 16)},
      {"rho''", part(rho_2, 16)},
      {"y, packed", part(packed_y, 16)},
      {"y", part(y[0], 16)}};

  sought = &secrets;
  for (const SecretBytes& file : files) {
    StackResidue([&] {
      const auto parsed = keys::ParsePrivateKey(file, {passphrase}).value().pair;
      const auto own = Must(backend->NewWorker());
      Work work(parsed, 1);
      Must(work.SignOn(*own, *Must(own->PrepareSigningKey(Set::kAlgorithm, parsed->private_key))));
      EXPECT_TRUE(work.VerifyOn(
          *own, *Must(own->PrepareVerifyingKey(Set::kAlgorithm, parsed->public_key.bytes))));
    });
    EXPECT_STREQ(found.exchange(nullptr), nullptr) << "reading form " << &file - files.data();
  }
  for (const Format format : {Format::kPem, Format::kJwk}) {
    StackResidue([&] { EXPECT_TRUE(keys::EncodePrivateKey(*pair, Form::kSeed, format, {}).ok()); });
    EXPECT_STREQ(found.exchange(nullptr), nullptr) << "writing";
  }
  EXPECT_EQ(Hex(Buffer(pair->seed.begin(), pair->seed.end())).size(), 2 * kSeedBytes);
  EXPECT_STREQ(found.exchange(nullptr), "the seed") << "a planted copy";
  sought = nullptr;
}

TEST_P(CpuSecrets, SigningAllocatesNothing) {
  const auto pair = TestKey(1);
  const auto key = Must(worker->PrepareSigningKey(pair->algorithm(), pair->private_key));
  Work work(pair, 100);
  const size_t before = allocations;
  Must(work.SignOn(*worker, *key));
  EXPECT_EQ(allocations - before, 1U) << "the one is the test's list of items";
}

INSTANTIATE_TEST_SUITE_P(All, CpuSecrets, testing::ValuesIn(kCpuBackendNames),
                         [](const auto& test) { return std::string(test.param); });

}  // namespace
}  // namespace sigmill
