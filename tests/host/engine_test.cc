// The engine over CPU back ends.
#include <list>

#include "base/retry.h"
#include "host/worker/key_cache.h"
#include "tests/support/tap.h"

namespace sigmill {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class EngineTest : public testing::Test {
 protected:
  EngineTest() { options.log = log.Writer(); }
  void Start() { engine = Engine::Start(options).value(); }

  Work& Submit(const std::shared_ptr<const KeyPair>& pair, size_t count,
               const Scheduling& scheduling = {}) {
    Work& work = works.emplace_back(pair, count);
    EXPECT_EQ(work.Submit(*engine, scheduling), absl::OkStatus());
    return work;
  }

  // Leaves the one worker stuck in a batch of one, so that what follows has to queue.
  void Occupy() {
    tap.Hold();
    Submit(key, 1);
    ASSERT_TRUE(Eventually([&] { return tap.Batches().size() == 1; }));
  }

  void ExpectAllCorrect() {
    tap.Release();
    for (Work& work : works) {
      EXPECT_EQ(Who(work.Wait()), BestCpu());
      EXPECT_TRUE(work.Correct());
    }
  }

  const std::shared_ptr<const KeyPair> key = TestKey(1);
  Tap tap;
  LogBook log;
  EngineOptions options = TappedEngine(tap);
  std::list<Work> works;
  std::unique_ptr<Engine> engine;
};

TEST_F(EngineTest, AutoTakesTheBestAndSaysWhyNotTheOthers) {
  Start();
  EXPECT_THAT(log.text(), HasSubstr(BestCpu() + ": in service"));
  EXPECT_THAT(log.text(), HasSubstr("cuda: not used: there is no NVIDIA driver"));
  EXPECT_THAT(log.text(), HasSubstr("reference: not used: " + BestCpu() + " comes first"));
}

TEST_F(EngineTest, ABackEndThatFailsItsSelfTestTakesNoWork) {
  tap.flip_a_bit = true;
  Start();
  EXPECT_THAT(log.text(), HasSubstr("ERROR " + BestCpu() + ": not used: the ML-DSA-44 self-test"));
  Work work(key, 3);
  EXPECT_THAT(Who(work.Run(*engine)), testing::AnyOf("avx2", "portable", "reference"));
  EXPECT_TRUE(work.Correct());

  options.backend = BestCpu();
  EXPECT_THAT(Engine::Start(options).status().ToString(), HasSubstr("self-test failed"));
  options.backend = "cuda";
  EXPECT_THAT(Engine::Start(options).status().ToString(), HasSubstr("cuda cannot run"));
}

TEST_F(EngineTest, RequestsMergeWhileTheWorkersAreBusy) {
  Start();
  Occupy();
  for (uint8_t i = 0; i < 10; ++i) Submit(i % 2 == 0 ? key : TestKey(i), 2);
  Submit(TestKey(1, Algorithm::kMlDsa87), 3);
  Submit(key, 5);
  ExpectAllCorrect();
  EXPECT_THAT(tap.Batches(), ElementsAre(1, 25, 3));
}

TEST_F(EngineTest, BulkWorkAloneGoesInFullBatches) {
  Start();
  tap.Hold();
  Submit(key, 140);
  ExpectAllCorrect();
  EXPECT_THAT(tap.Batches(), ElementsAre(64, 64, 12));
}

TEST_F(EngineTest, SmallRequestsWaitForOneShortBatchOfBulkWork) {
  Start();
  Occupy();
  for (const uint64_t caller : {1, 2, 3}) Submit(key, 16, {.caller = caller});
  Submit(key, 2);
  ExpectAllCorrect();
  EXPECT_THAT(tap.Batches(), ElementsAre(1, 16, 2, 16, 16));
}

TEST_F(EngineTest, CallersTakeTurnsHoweverManyRequestsTheyQueue) {
  Start();
  Occupy();
  for (int i = 0; i < 4; ++i) Submit(key, 16, {.caller = 1});
  Submit(TestKey(1, Algorithm::kMlDsa87), 25, {.caller = 2});
  ExpectAllCorrect();
  EXPECT_THAT(tap.Batches(), ElementsAre(1, 16, 16, 16, 9, 16, 16));
}

TEST_F(EngineTest, ExpiredAndCancelledWorkIsNotSigned) {
  Start();
  Occupy();
  std::atomic<bool> gone = false;
  Work expired(key, 20);
  Work cancelled(key, 3);
  ASSERT_TRUE(expired.Submit(*engine, {.deadline = Clock::now()}).ok());
  ASSERT_TRUE(cancelled.Submit(*engine, {.cancelled = [&] { return gone.load(); }}).ok());
  Submit(key, 2);
  gone = true;
  ExpectAllCorrect();
  EXPECT_TRUE(absl::IsDeadlineExceeded(expired.Wait().status));
  EXPECT_TRUE(absl::IsCancelled(cancelled.Wait().status));
  EXPECT_TRUE(expired.Zeroed() && cancelled.Zeroed());
  EXPECT_THAT(tap.Batches(), ElementsAre(1, 2));
  EXPECT_EQ(engine->unanswered().items, 0U);
}

TEST_F(EngineTest, OnlyAnIdleEngineBorrowsTheCallersThread) {
  Start();
  Work idle(key, 1);
  std::thread::id finisher;
  Buffer signature;
  const auto done = [&](const Outcome& outcome) {
    finisher = std::this_thread::get_id();
    signature.assign(outcome.signatures.get(), outcome.signatures.get() + MlDsa44::kSignatureBytes);
  };
  ASSERT_TRUE(engine->Submit(idle.request(), done, {.may_run_inline = true}).ok());
  EXPECT_EQ(finisher, std::this_thread::get_id());
  const auto cpu = NewBestCpuBackend();
  const auto worker = Must(cpu->NewWorker());
  Must(idle.SignOn(*worker, *Must(worker->PrepareSigningKey(key->algorithm(), key->private_key))));
  EXPECT_EQ(signature, idle.signatures()[0]);

  Occupy();
  Submit(key, 1, {.may_run_inline = true});  // on this thread, it would never return
  ExpectAllCorrect();
}

TEST_F(EngineTest, AMergedBatchGoesAheadOfBulkWorkUnlessItIsLarge) {
  Start();
  Occupy();
  Submit(key, 16);
  Submit(key, 65, {.merged = true});
  Submit(key, 40, {.merged = true});
  ExpectAllCorrect();
  EXPECT_THAT(tap.Batches(), testing::ElementsAre(1, 16, 40, 16, 16, 16, 16, 1));
}

TEST_F(EngineTest, WorkSpreadsOverTheThreads) {
  options.threads = 3;
  Start();
  tap.Hold();
  Submit(key, 150);
  EXPECT_TRUE(Eventually([&] { return tap.Batches().size() == 3; }));
  ExpectAllCorrect();
}

TEST_F(EngineTest, TheQueueIsBoundedAndOneCallerCannotFillIt) {
  for (const QueueLimits limits : {QueueLimits{.items = 64}, QueueLimits{.bytes = 64 * 2430}}) {
    options.queue = limits;  // room for 56 items of bulk work
    Start();
    Occupy();
    const auto refused = [&](uint64_t caller) {
      const absl::Status status = Work(key, 10).Submit(*engine, {.caller = caller});
      return absl::IsResourceExhausted(status) && Hint(status, kRetryAfterMs) >= 10;
    };
    for (int i = 0; i < 3; ++i) Submit(key, 10, {.caller = 1});
    EXPECT_TRUE(refused(1));
    for (const uint64_t caller : {2, 3}) Submit(key, 10, {.caller = caller});
    EXPECT_TRUE(refused(4));
    Submit(key, 1, {.caller = 1});
    EXPECT_EQ(engine->unanswered().items, 52U);
    ExpectAllCorrect();
    works.clear();
    EXPECT_EQ(Who(engine->Run(Work(key, 65).request())), BestCpu()) << "into an empty queue";
  }
}

TEST_F(EngineTest, SmallRequestsFromManyThreadsAreEachAnsweredOnce) {
  constexpr size_t kThreads = 8;
  constexpr size_t kEach = 200;
  const auto busy = *Engine::Start({});
  const auto pair = TestKey(1);
  const Message message = Message::Pure({});
  std::atomic<size_t> answered = 0;
  const auto count = [&](const Outcome& outcome) { answered += outcome.status.ok() ? 1 : 0; };
  for (std::jthread& thread : std::array<std::jthread, kThreads>()) {
    thread = std::jthread([&] {
      for (size_t i = 0; i < kEach; ++i) {
        EXPECT_TRUE(busy->Submit(SignRequest{pair, {&message, 1}}, count).ok());
      }
    });
  }
  EXPECT_TRUE(Eventually([&] { return answered == kThreads * kEach; }));
  EXPECT_EQ(busy->unanswered().items, 0);
}

TEST_F(EngineTest, AcceptedWorkIsFinishedAtShutdown) {
  Start();
  Submit(key, 100);
  engine.reset();
  ExpectAllCorrect();
}

TEST_F(EngineTest, HedgedSignaturesAllDiffer) {
  Start();
  std::set<Buffer> seen;
  const auto sign = [&](size_t count, bool deterministic) {
    const std::vector<Message> items(count);
    const Outcome outcome = engine->Run(SignRequest{key, items, deterministic});
    ASSERT_EQ(Who(outcome), BestCpu());
    for (size_t i = 0; i < count; ++i) {
      const uint8_t* const signature = outcome.signatures.get() + i * MlDsa44::kSignatureBytes;
      ASSERT_TRUE(seen.emplace(signature, signature + MlDsa44::kSignatureBytes).second);
    }
  };
  sign(1, true);  // which a wiped rnd would give again
  for (const size_t count : {1, 1, 30, 1, 100, 3, 31, 32, 33}) sign(count, false);
  for (int i = 0; i < 100; ++i) sign(1, false);  // small batches share a draw
}

TEST_F(EngineTest, AFaultyItemIsRefusedBeforeItCanJoinABatch) {
  Start();
  const Message item = Message::Mu(AsBytes("short"));
  EXPECT_TRUE(absl::IsInvalidArgument(engine->Run(SignRequest{key, {&item, 1}}).status));
  EXPECT_TRUE(engine->Run(SignRequest{key, {}}).status.ok());
}

TEST_F(EngineTest, VerifyAfterSignFailsClosed) {
  options.verify_after_sign = true;
  Start();
  EXPECT_EQ(Who(engine->Run(Work(key, 3).request())), BestCpu());
  tap.flip_a_bit = true;
  Work work(key, 3);
  EXPECT_THAT(Who(work.Run(*engine)), HasSubstr("does not verify"));
  EXPECT_TRUE(work.Zeroed());
  EXPECT_EQ(engine->backends().at(0).wrong_results, 1U);
}

TEST_F(EngineTest, KeysArePreparedOnceUntilEvicted) {
  options.cpu_cached_keys = 2;
  Start();
  const std::array keys = {TestKey(1), TestKey(2), TestKey(3)};
  tap.keys_prepared = 0;
  for (const size_t k : {0, 1, 0, 2, 0, 1}) engine->Run(Work(keys[k], 1).request());
  EXPECT_EQ(tap.keys_prepared, 4) << "0, 1, 2 in the place of 1, and 1 again";
}

TEST(KeyCache, APreparedKeyGoesWithItsPairOrItsCacheWhicheverIsFirst) {
  const auto backend = NewBestCpuBackend();
  const auto worker = Must(backend->NewWorker());
  KeyCacheCounts counts;
  std::optional<KeyCache> cache(std::in_place, 8, counts);
  auto pairs = std::array{TestKey(1), TestKey(2)};
  const std::weak_ptr<const SigningKey> first = Must(cache->Get(*worker, *pairs[0]));
  const std::weak_ptr<const SigningKey> second = Must(cache->Get(*worker, *pairs[1]));
  pairs[0].reset();
  EXPECT_TRUE(first.expired());
  EXPECT_FALSE(second.expired());
  cache.reset();
  EXPECT_TRUE(second.expired());
}

TEST(LruCache, NeverEvictsAKeyThatIsHeld) {
  KeyCacheCounts counts;
  LruCache<int> cache(2, counts);
  int prepared = 0;
  const auto get = [&](const char* name) {
    return Must(cache.Get(
        name, [&] { return Result<std::unique_ptr<int>>(std::make_unique<int>(++prepared)); }));
  };
  const auto held = get("oldest");
  const std::weak_ptr<const int> idle = get("idle");
  get("newest");
  EXPECT_TRUE(idle.expired());
  EXPECT_EQ(get("oldest"), held);
  EXPECT_EQ(std::tuple(counts.hits.load(), counts.misses.load(), counts.evictions.load()),
            std::tuple(1U, 3U, 1U));
}

}  // namespace
}  // namespace sigmill
