// Single calls through the installed client. The server here answers only when it is let, and its
// signature of a message is the key's name and that message.
#include <gmock/gmock.h>
#include <grpcpp/server_builder.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/limits.h"
#include "base/retry.h"
#include "sigmill/client.h"
#include "sigmill/v1/signer.grpc.pb.h"
#include "tests/support/files.h"

namespace sigmill::remote {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Le;

constexpr int kSlots = 4;

class ScriptedServer final : public v1::Signer::Service {
 public:
  grpc::Status SignBatch(grpc::ServerContext* context, const v1::SignBatchRequest* request,
                         v1::SignBatchResponse* reply) override {
    std::unique_lock lock(mutex_);
    sizes_.push_back(request->items_size());
    if (request->items_size() > 1) {
      EXPECT_TRUE(context->client_metadata().contains(limits::kMergedHeader));
    }
    changed_.notify_all();
    changed_.wait(lock, [&] { return open_; });
    if (request->key() == "absent") return {grpc::NOT_FOUND, "no such key"};
    if (request->key() == "hasty") return {grpc::DEADLINE_EXCEEDED, "a proxy has given up"};
    if (request->key() == "rationed" && request->items_size() > 3) {
      context->AddTrailingMetadata(kLargestBatch, "3");
      return {grpc::RESOURCE_EXHAUSTED, "split the batch"};
    }
    if (request->key() == "flaky" && outages_-- > 0) return {grpc::UNAVAILABLE, "away"};
    reply->set_key_version(request->deterministic() ? 2 : 1);
    for (const v1::Item& item : request->items()) {
      v1::SignResult& result = *reply->add_results();
      result.set_signature(request->key() + item.message());
      if (item.message() == "bad") result.mutable_error()->set_message("a bad item");
    }
    return grpc::Status::OK;
  }

  void AwaitBatches(size_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return sizes_.size() >= count; });
  }

  void Open() {
    const std::lock_guard lock(mutex_);
    open_ = true;
    changed_.notify_all();
  }

  std::vector<int> sizes() {
    const std::lock_guard lock(mutex_);
    return sizes_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<int> sizes_;
  int outages_ = kSlots + 1;
  bool open_ = false;
};

int CodeOf(std::future<Signature> future) try {
  future.get();
  return grpc::OK;
} catch (const Error& error) {
  return error.code();
}

class MergerTest : public testing::Test {
 protected:
  ~MergerTest() override { script.Open(); }

  // The first of them take the line's slots, and the rest wait.
  std::vector<std::future<Signature>> Start(const std::string& key, int count) {
    std::vector<std::future<Signature>> calls;
    while (std::ssize(calls) < count) {
      calls.push_back(client->SignAsync({key}, {std::to_string(calls.size())}));
    }
    return calls;
  }

  static void ExpectSigned(const std::string& key, std::vector<std::future<Signature>>& calls) {
    for (int i = 0; auto& call : calls) EXPECT_EQ(call.get().bytes, key + std::to_string(i++));
  }

  TemporaryFolder folder;
  const std::string address = "unix:" + folder / "socket";
  ScriptedServer script;
  const std::unique_ptr<grpc::Server> server =
      grpc::ServerBuilder()
          .AddListeningPort(address, grpc::InsecureServerCredentials())
          .RegisterService(&script)
          .BuildAndStart();
  std::unique_ptr<Client> client = std::make_unique<Client>(Options{address});
};

TEST_F(MergerTest, TheFirstLeaveAtOnceAndTheRestTogether) {
  auto calls = Start("k", kSlots + 64 + 10);
  script.AwaitBatches(kSlots + 1);
  EXPECT_THAT(script.sizes(), testing::UnorderedElementsAre(1, 1, 1, 1, 64));
  script.Open();
  ExpectSigned("k", calls);
  EXPECT_THAT(script.sizes(), testing::UnorderedElementsAre(1, 1, 1, 1, 64, 10));
}

TEST_F(MergerTest, SignAllGivesEverySignatureOrNamesTheMessageThatFailed) {
  script.Open();
  std::vector<std::string_view> messages = {"a"};
  const Signatures all = client->SignAll({"k"}, messages);
  ASSERT_EQ(all.items.size(), 1);
  EXPECT_EQ(all.items[0].bytes, "ka");
  EXPECT_EQ(all.items[0].key_version, 1);
  messages[0] = "bad";
  EXPECT_THAT([&] { client->SignAll({"k"}, messages); },
              testing::ThrowsMessage<Error>(testing::StrEq("message 0: a bad item")));
}

TEST_F(MergerTest, EachHasItsOwnKeyModeAndError) {
  auto calls = Start("k", 8);
  auto bad = client->SignAsync({"k"}, {"bad"});
  auto unknown_hash = client->SignAsync({"k"}, {.data = "x", .prehash = "MD5"});
  auto deterministic = client->SignAsync({"k"}, {"d"}, {.deterministic = true});
  auto absent = Start("absent", 8);
  script.Open();
  ExpectSigned("k", calls);
  EXPECT_EQ(bad.get().error, "a bad item");
  EXPECT_THAT(unknown_hash.get().error, testing::HasSubstr("MD5"));
  EXPECT_EQ(deterministic.get().key_version, 2);
  for (auto& call : absent) EXPECT_EQ(CodeOf(std::move(call)), grpc::NOT_FOUND);
}

TEST_F(MergerTest, ADeadlineEndsItsOwnCallAloneInTheLineAndInFlight) {
  auto calls = Start("k", kSlots);
  const auto soon = [] { return CallOptions{.deadline = steady_clock::now() + 200ms}; };
  EXPECT_EQ(CodeOf(client->SignAsync({"k"}, {"waits"}, soon())), grpc::DEADLINE_EXCEEDED);
  auto flying = client->SignAsync({"k"}, {"flies"}, soon());
  auto others = Start("k", 64);
  EXPECT_EQ(CodeOf(std::move(flying)), grpc::DEADLINE_EXCEEDED);
  script.Open();
  ExpectSigned("k", calls);
  ExpectSigned("k", others);
  EXPECT_EQ(client->SignAsync({"k"}, {"m"}, {.deadline = steady_clock::now() + 1h}).get().bytes,
            "km");
}

TEST_F(MergerTest, ACallThatHasExpiredInTheQueueHoldsNoMemory) {
  auto calls = Start("k", kSlots + 28 * 64);  // which take every slot
  const std::string message(1 << 20, 'm');
  for (int mib = 0; mib < 300; ++mib) {
    const CallOptions soon = {.deadline = steady_clock::now() + 2ms};
    ASSERT_EQ(CodeOf(client->SignAsync({"k"}, {message}, soon)), grpc::DEADLINE_EXCEEDED);
  }
  script.Open();
  ExpectSigned("k", calls);
}

TEST_F(MergerTest, ABatchIsTriedAgainAndSplitToFitAQuota) {
  auto flaky = Start("flaky", 40);
  script.AwaitBatches(kSlots);
  auto rationed = Start("rationed", 40);
  script.Open();
  ExpectSigned("flaky", flaky);
  ExpectSigned("rationed", rationed);
  EXPECT_THAT(script.sizes(), Contains(3));
}

TEST_F(MergerTest, ThreadsThatCallSignAreMerged) {
  auto ahead = Start("k", kSlots + 63);
  std::jthread last([&] { EXPECT_EQ(client->Sign({"k"}, std::array{Item{"m"}})[0].bytes, "km"); });
  script.AwaitBatches(kSlots + 1);
  EXPECT_THAT(script.sizes(), Contains(64));
  script.Open();
}

TEST_F(MergerTest, ACallbackMayCallAgainEvenWhileTheClientEnds) {
  Client& same = *client;
  std::vector<std::string> got;
  same.SignThen({"k"}, {"1"}, [&](std::future<Signature> first) {
    got.push_back(first.get().bytes);
    for (int i = 0; i < 2 * kSlots; ++i) same.SignAsync({"k"}, {"filler"});
    got.push_back(same.Sign({"k"}, std::array{Item{"2"}})[0].bytes);
    same.SignThen({"k"}, {"3"}, [&](auto third) { got.push_back(third.get().bytes); });
  });
  script.Open();
  client.reset();
  EXPECT_THAT(got, ElementsAre("k1", "k2", "k3"));
}

TEST_F(MergerTest, WithoutAServerAllGiveUp) {
  client = std::make_unique<Client>(Options{.address = address + ".not", .timeout = 300ms});
  for (auto& call : Start("k", 5000)) EXPECT_EQ(CodeOf(std::move(call)), grpc::UNAVAILABLE);
}

TEST_F(MergerTest, ATimeoutOnTheWayIsNotTriedForEver) {
  client = std::make_unique<Client>(Options{.address = address, .timeout = 300ms});
  script.Open();
  for (auto& call : Start("hasty", 10)) EXPECT_EQ(CodeOf(std::move(call)), grpc::UNAVAILABLE);
}

TEST_F(MergerTest, ARefusalDoesNotComeInsideItsCall) {
  std::promise<std::thread::id> thread;
  client->SignThen({"k"}, {"m"}, [&](auto) { thread.set_value(std::this_thread::get_id()); },
                   {.deadline = steady_clock::now()});
  EXPECT_NE(thread.get_future().get(), std::this_thread::get_id());
  client.reset();
}

TEST_F(MergerTest, WhatItHoldsIsBounded) {
  const std::string large(limits::kMessageBytes, 'x');
  std::future<Signature> last;
  for (int i = 0; i < 257; ++i) last = client->SignAsync({"absent"}, {large});
  EXPECT_EQ(CodeOf(std::move(last)), grpc::RESOURCE_EXHAUSTED);
  script.Open();
  client.reset();
  EXPECT_THAT(script.sizes(), Each(Le(1))) << "and so is each batch";
}

}  // namespace
}  // namespace sigmill::remote
