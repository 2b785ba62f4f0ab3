// What the CPU back ends leave behind, and what they allocate.
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <functional>

#include "tests/unit/support.h"

namespace {
thread_local size_t allocations = 0;
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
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
    // Public keys are not wiped, which shows that the scan can find something.
    EXPECT_GT(StackResidue([&] { Must(worker->PrepareVerifyingKey(algorithm, pk)); }), kCallFrames);
  }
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
