// The three steps of a call, with the test as the door.
#include "server/core/call.h"

#include <deque>
#include <list>

#include "absl/time/clock.h"
#include "base/retry.h"
#include "base/status.h"
#include "keys/directory/editor.h"
#include "tests/support/files.h"
#include "tests/support/tap.h"

namespace sigmill::server {
namespace {

using namespace std::chrono_literals;
using absl::StatusCode;
using testing::Each;
using testing::HasSubstr;

class Mailbox final : public Executor {
 public:
  void Post(std::function<void()> task) override {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }

  void RunBlocking(std::function<void()> task) override { lent_.emplace_back(std::move(task)); }
  [[nodiscard]] bool may_block() const override { return true; }

  bool empty() {
    const std::lock_guard lock(mutex_);
    return tasks_.empty();
  }

  void RunAll() {
    std::unique_lock lock(mutex_);
    const auto tasks = std::exchange(tasks_, {});
    lock.unlock();
    for (const auto& task : tasks) task();
  }

 private:
  std::mutex mutex_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::jthread> lent_;
};

// A request to sign with the key "k", as a door would hold it.
class Asking {
 public:
  Asking(Core& core, size_t items, Clock::time_point deadline)
      : signatures(items),
        call(core, mailbox, Method::kSignBatch,
             std::make_shared<Origin>(Origin{"peer:1", Sha256(AsBytes("token")), "", deadline})) {}

  absl::Status Admit() {
    SIGMILL_RETURN_IF_ERROR(call.Identify());
    SIGMILL_ASSIGN_OR_RETURN(Signing* const signing,
                             call.AdmitSigning({"k"}, true, signatures.size()));
    for (std::string& signature : signatures) {
      SIGMILL_RETURN_IF_ERROR(signing->Add(Message::Pure(AsBytes("message 0")), signature));
    }
    return absl::OkStatus();
  }

  Call::Next Next() {
    answer_.reset();
    return [this](const absl::Status& status) { answer_ = status; };
  }

  absl::Status Await() {
    EXPECT_TRUE(Eventually([&] { return mailbox.RunAll(), answer_.has_value(); }));
    return answer_.value();
  }

  absl::Status Sign() {
    SIGMILL_RETURN_IF_ERROR(Admit());
    call.Run({}, Next());
    return Await();
  }

  absl::Status Release(const absl::Status& outcome = absl::OkStatus()) {
    call.Release(outcome, Next());
    return Await();
  }

  [[nodiscard]] bool Withheld() const {
    return std::ranges::all_of(signatures, [](const std::string& signature) {
      return signature == std::string(signature.size(), 0);
    });
  }

  Mailbox mailbox;
  std::vector<std::string> signatures;
  Call call;

 private:
  std::optional<absl::Status> answer_;
};

class CallTest : public testing::Test {
 public:
  CallTest() {
    policy.open = false;
    policy.tokens[Sha256(AsBytes("token"))] = {"a"};
    caller().name = "a";
    caller().grants.fill({"k"});
    options.audit = {.file = audit.path(), .timeout = 1h};
    StoreKey(1);
  }

  Caller& caller() { return policy.callers["a"]; }
  keys::KeyEditor Editor() { return keys::KeyEditor::Open(folder / "keys", "k", {}, true).value(); }

  void StoreKey(uint8_t seed) {
    std::filesystem::remove_all(folder / "keys");
    ASSERT_EQ(Editor().Create(*TestKey(seed)), absl::OkStatus());
  }

  void Reload() {
    state.Publish({std::make_shared<Policy>(policy),
                   std::make_shared<keys::KeyDirectory>(
                       keys::KeyDirectory::Load(folder / "keys", {}).value())});
  }

  Asking& Ask(size_t items = 2, Clock::time_point deadline = Clock::time_point::max()) {
    if (core == nullptr) {
      Reload();
      core = Core::Start(state, options).value();
    }
    return asked.emplace_back(*core, items, deadline);
  }

  // Leaves the one worker stuck in a call, so that what follows has to queue.
  Asking& Occupy() {
    Asking& first = Ask(1);
    tap.Hold();
    EXPECT_EQ(first.Admit(), absl::OkStatus());
    first.call.Run({}, first.Next());
    EXPECT_TRUE(Eventually([&] { return tap.Batches().size() == 1; }));
    return first;
  }

  uint64_t Shed() {
    for (const Counts& more : core->TakeCounts()) counts.Merge(more);
    return counts.items_dropped[Drop::kQueueFull] + counts.items_dropped[Drop::kQuota];
  }

  Counts counts;
  TemporaryFolder folder;
  Pipe audit{folder / "audit"};
  Tap tap;
  Policy policy;
  Latest<State> state;
  Core::Options options = {.engine = TappedEngine(tap), .audit = {}};
  std::unique_ptr<Core> core;
  std::list<Asking> asked;
};

TEST_F(CallTest, ItFillsInTheSignaturesAndHasItsLineBeforeTheAnswer) {
  Asking& asking = Ask();
  ASSERT_EQ(asking.Sign(), absl::OkStatus());
  EXPECT_TRUE(audit.Lines().empty());
  ASSERT_EQ(asking.Release(), absl::OkStatus());

  sigmill::Work expected(TestKey(1), 1);
  expected.Run(*Engine::Start(TappedEngine(tap)).value());
  ASSERT_TRUE(expected.Correct());
  EXPECT_THAT(asking.signatures, Each(AsText(expected.signatures()[0])));
  const auto lines = audit.Lines();
  ASSERT_EQ(lines.size(), 1);
  EXPECT_EQ(lines[0]["caller"], "a");
  EXPECT_EQ(lines[0]["count"], 2);
  EXPECT_EQ(lines[0]["outcome"], "OK");
}

TEST_F(CallTest, AReloadThatTakesNothingAwayStopsNothing) {
  Asking& asking = Ask();
  ASSERT_EQ(asking.Sign(), absl::OkStatus());
  StoreKey(1);
  ASSERT_EQ(Editor().Rotate(*TestKey(2), false).value(), 2);
  policy.rules["k"] = {.context = "", .mode = Message::Kind::kPure};
  Reload();
  EXPECT_EQ(asking.Release(), absl::OkStatus());
  EXPECT_FALSE(asking.Withheld());
}

struct Revocation {
  const char* name;
  void (*make)(CallTest&);
  StatusCode code;
  const char* cause;
};

const Revocation kRevocations[] = {
    {"TokenRemoved", [](CallTest& t) { t.policy.tokens.clear(); }, StatusCode::kUnauthenticated,
     "not known"},
    {"TokenExpired", [](CallTest& t) { t.policy.tokens.begin()->second.expires = absl::Now(); },
     StatusCode::kUnauthenticated, "expired"},
    {"PermissionTaken", [](CallTest& t) { t.caller().grants = {}; }, StatusCode::kPermissionDenied,
     "lacks the permission sign "},
    {"OnlyMuLeft", [](CallTest& t) { t.caller().grants[0].clear(); }, StatusCode::kPermissionDenied,
     "lacks the permission sign "},
    {"ContextPinned", [](CallTest& t) { t.policy.rules["k"].context = "c"; },
     StatusCode::kPermissionDenied, "pinned to the context"},
    {"ModePinned", [](CallTest& t) { t.policy.rules["k"].mode = Message::Kind::kPreHashed; },
     StatusCode::kPermissionDenied, "pinned to pre-hashes"},
    {"DeterministicForbidden", [](CallTest& t) { t.policy.rules["k"].deterministic = false; },
     StatusCode::kPermissionDenied, "forbids deterministic"},
    {"KeyDisabled", [](CallTest& t) { t.Editor().SetDisabled(1, true).IgnoreError(); },
     StatusCode::kFailedPrecondition, "is disabled"},
    {"KeyRemoved", [](CallTest& t) { std::filesystem::remove(t.folder / "keys/k.v1.pem"); },
     StatusCode::kNotFound, "no key named"},
    {"PairReplaced", [](CallTest& t) { t.StoreKey(2); }, StatusCode::kFailedPrecondition,
     "replaced by another key pair"},
};

class RevocationTest : public CallTest, public testing::WithParamInterface<Revocation> {
 protected:
  void Revoke() {
    GetParam().make(*this);
    Reload();
  }

  static void ExpectStopped(const Asking& asking, const absl::Status& status) {
    EXPECT_EQ(status.code(), GetParam().code);
    EXPECT_THAT(std::string(status.message()), HasSubstr(GetParam().cause));
    EXPECT_TRUE(asking.Withheld());
  }
};

INSTANTIATE_TEST_SUITE_P(, RevocationTest, testing::ValuesIn(kRevocations),
                         [](const auto& row) { return row.param.name; });

TEST_P(RevocationTest, ItStopsWhatIsSignedButNotReleased) {
  Asking& asking = Ask();
  ASSERT_EQ(asking.Sign(), absl::OkStatus());
  Revoke();
  ExpectStopped(asking, asking.Release());
  const auto lines = audit.Lines();
  ASSERT_EQ(lines.size(), 1);
  EXPECT_EQ(lines[0]["outcome"], absl::StatusCodeToString(GetParam().code));
}

TEST_P(RevocationTest, ItNeedsNoAuditLog) {
  options.audit = {};
  Asking& asking = Ask();
  ASSERT_EQ(asking.Sign(), absl::OkStatus());
  Revoke();
  ExpectStopped(asking, asking.Release());
}

TEST_P(RevocationTest, ItStopsWhatWaitsForTheAuditDisk) {
  Asking& asking = Ask();
  ASSERT_EQ(asking.Sign(), absl::OkStatus());
  audit.Clog();
  asking.call.Release(absl::OkStatus(), asking.Next());
  Revoke();
  EXPECT_TRUE(asking.mailbox.empty());
  audit.Lines();
  ExpectStopped(asking, asking.Await());
  ASSERT_TRUE(Eventually([&] { return audit.Lines().size() == 2; }));
  const auto lines = audit.Lines();
  EXPECT_EQ(lines[0]["outcome"], "OK");
  EXPECT_EQ(lines[1]["withdrawn"], true);
}

TEST_P(RevocationTest, ItStopsWhatWaitsForRoom) {
  Asking& asking = Ask();
  ASSERT_EQ(asking.Admit(), absl::OkStatus());
  Revoke();
  EXPECT_EQ(asking.call.RunUnlessFull({}, asking.Next()), std::nullopt);
  ExpectStopped(asking, asking.Await());
}

TEST_F(CallTest, AVerdictIsWithheldIfItsKeyIsReplaced) {
  Asking& signer = Ask(1);
  ASSERT_EQ(signer.Sign(), absl::OkStatus());
  Asking& asking = Ask();
  ASSERT_EQ(asking.call.Identify(), absl::OkStatus());
  Verifying& verifying = *asking.call.AdmitVerifying(KeyName{"k"}, 1).value();
  ASSERT_EQ(verifying.Add(Message::Pure(AsBytes("message 0")), AsBytes(signer.signatures[0])),
            absl::OkStatus());
  asking.call.Run({}, asking.Next());
  ASSERT_EQ(asking.Await(), absl::OkStatus());
  ASSERT_TRUE(verifying.valid(0));
  StoreKey(2);
  Reload();
  EXPECT_EQ(asking.Release().code(), StatusCode::kFailedPrecondition);
  EXPECT_FALSE(verifying.valid(0));
}

TEST_F(CallTest, SignaturesWithoutTheirLineAreWithheld) {
  options.audit.timeout = 1ms;
  Asking* signer = &Ask();
  while (!signer->Sign().ok()) signer = &Ask();  // so short a timeout also runs out by chance
  audit.Clog();
  EXPECT_EQ(signer->Release().code(), StatusCode::kUnavailable);
  EXPECT_TRUE(signer->Withheld());
}

TEST_F(CallTest, AFullQueueShedsACallUnlessItsDoorCanWait) {
  options.engine.queue.items = 2;
  caller().quota = {.per_second = 1, .burst = 1001};
  Asking& first = Occupy();
  Asking& ahead = Ask(100);
  ASSERT_EQ(ahead.Admit(), absl::OkStatus());
  ahead.call.Run({}, ahead.Next());

  const absl::Status shed = Ask(900).Sign();
  EXPECT_THAT(shed.ToString(), HasSubstr("the queue is full"));
  EXPECT_GT(Hint(shed, kRetryAfterMs), 0);
  Asking& patient = Ask(900);
  ASSERT_EQ(patient.Admit(), absl::OkStatus());
  for (int tries = 0; tries < 3; ++tries) {
    EXPECT_GT(patient.call.RunUnlessFull({}, patient.Next()), 0ms);
  }
  EXPECT_TRUE(patient.mailbox.empty());
  EXPECT_EQ(Shed(), 900);

  tap.Release();
  EXPECT_EQ(first.Await(), absl::OkStatus());
  EXPECT_EQ(ahead.Await(), absl::OkStatus());
  ASSERT_TRUE(Eventually([&] { return core->engine().unanswered().items == 0; }));
  EXPECT_EQ(patient.call.RunUnlessFull({}, patient.Next()), std::nullopt);
  EXPECT_EQ(patient.Await(), absl::OkStatus()) << "the tries have cost no quota";
}

TEST_F(CallTest, WhatExpiresOrIsCancelledUnsignedCostsNoQuota) {
  caller().quota = {.per_second = 1, .burst = 2001};
  Asking& first = Occupy();
  Asking& late = Ask(1000, Clock::now());
  Asking& gone = Ask(1000);
  for (Asking* asking : {&late, &gone}) {
    ASSERT_EQ(asking->Admit(), absl::OkStatus());
    asking->call.Run({.cancelled = [] { return true; }}, asking->Next());
  }
  tap.Release();
  EXPECT_EQ(first.Await(), absl::OkStatus());
  EXPECT_EQ(late.Await().code(), StatusCode::kDeadlineExceeded);
  EXPECT_EQ(gone.Await().code(), StatusCode::kCancelled);

  EXPECT_EQ(Ask(2000).Sign(), absl::OkStatus());
  EXPECT_THAT(Ask(1000).Sign().ToString(), HasSubstr("has spent its quota"));
}

TEST_F(CallTest, AGroupIsOneBatchAndEachOfItHasItsOwnOutcome) {
  caller().quota = {.per_second = 1, .burst = 100};
  const std::array<Asking*, 5> calls = {&Ask(2), &Ask(101), &Ask(0), &Ask(1), &Ask(3)};
  tap.Hold();
  std::vector<Call::Admitted> group;
  for (Asking* asking : calls) {
    ASSERT_EQ(asking->Admit(), absl::OkStatus());
    group.push_back({&asking->call, {}, asking->Next()});
  }
  Call::Run(group);
  tap.Release();
  for (Asking* asking : calls) {
    const bool over_quota = asking == calls[1];
    EXPECT_EQ(asking->Await().code(),
              over_quota ? StatusCode::kResourceExhausted : StatusCode::kOk);
    EXPECT_EQ(asking->Withheld(), over_quota || asking == calls[2]);
  }
  EXPECT_THAT(tap.Batches(), testing::ElementsAre(6));
}

TEST_F(CallTest, ACallThatIsDroppedStillHasItsLine) {
  ASSERT_EQ(Ask().Sign(), absl::OkStatus());
  asked.clear();
  ASSERT_TRUE(Eventually([&] { return audit.Lines().size() == 1; }));
  EXPECT_EQ(audit.Lines()[0]["outcome"], "CANCELLED");
}

}  // namespace
}  // namespace sigmill::server
