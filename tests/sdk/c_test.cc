#include <sys/mman.h>
#include <sys/prctl.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>

#include "client/client.h"
#include "keys/directory/lock.h"
#include "tests/sdk/host.h"

namespace sigmill {
namespace {

using capi::ToC;
using testing::HasSubstr;

Bytes BytesOf(const sigmill_signature& signature) { return {signature.bytes, signature.size}; }

class CLibrary : public testing::Test {
 protected:
  void ExpectToSign(Bytes text) {
    const sigmill_message message = {ToC(text), {}, nullptr};
    sigmill_signature made;
    ASSERT_EQ(sigmill_sign(key.get(), &message, 0, &made), SIGMILL_OK) << sigmill_last_error();
    EXPECT_TRUE(IsValid("k44", Message::Pure(text), BytesOf(made)));
  }

  // For a forked child. It returns the agent's process id.
  pid_t OpenWithOwnAgent() {
    prctl(PR_SET_CHILD_SUBREAPER, 1);  // which makes the agents children after all
    handle = capi::Open(nullptr);
    key = capi::OpenKey(handle, "k44", 0);
    pid_t agent = 0;
    std::ifstream("/proc/thread-self/children") >> agent;
    return agent;
  }

  capi::SharedHandle handle = capi::Open(nullptr);
  capi::SharedKey key = capi::OpenKey(handle, "k44", 0);
  const sigmill_message hello = {{"hello", 5}, {"context", 7}, nullptr};
  sigmill_signature signature = {};
};

TEST_F(CLibrary, EachItemOfABatchHasItsOwnStatus) {
  const std::string large(3 << 20, 'x');
  const std::string digest(64, 'd');
  std::vector<sigmill_message> messages(4200, {{}, {}, "no such hash"});
  messages[0] = messages[4199] = hello;
  messages[2] = {ToC(AsBytes(large)), {}, nullptr};
  messages[3] = {ToC(AsBytes(digest)), {}, "SHA2-512"};
  messages[4] = {ToC(AsBytes(digest)), {}, "mu"};
  messages[5] = {ToC(AsBytes(digest).first(28)), {}, "SHA2-224"};  // too weak
  for (const capi::SharedKey& each : {capi::GenerateKey(Algorithm::kMlDsa44), key}) {
    std::vector<sigmill_signature> made(messages.size());
    EXPECT_EQ(sigmill_sign_batch(each.get(), messages.data(), made.size(), 0, made.data()),
              SIGMILL_BAD_ARGUMENT);
    EXPECT_THAT(sigmill_last_error(), HasSubstr("item 1: the form must be"));
    std::vector<sigmill_bytes> signatures;
    for (size_t i = 0; i < made.size(); ++i) {
      const bool sound = std::set<size_t>{0, 2, 3, 4, 4199}.contains(i);
      ASSERT_EQ(made[i].status, sound ? SIGMILL_OK : SIGMILL_BAD_ARGUMENT) << i;
      ASSERT_EQ(made[i].size, sound ? MlDsa44::kSignatureBytes : 0);
      signatures.push_back(ToC(BytesOf(made[i])));
    }
    EXPECT_EQ(IsValid("k44", Message::Pure(AsBytes(large)), BytesOf(made[2])), each == key);
    made[3].bytes[7] ^= 1;
    std::vector<sigmill_status> verdicts(made.size());
    sigmill_verify_batch(each.get(), messages.data(), signatures.data(), made.size(),
                         verdicts.data());
    EXPECT_THAT(
        std::vector(verdicts.begin(), verdicts.begin() + 6),
        testing::ElementsAre(SIGMILL_OK, SIGMILL_BAD_ARGUMENT, SIGMILL_OK,
                             SIGMILL_INVALID_SIGNATURE, SIGMILL_OK, SIGMILL_INVALID_SIGNATURE));
  }
}

TEST_F(CLibrary, ABatchOfSeveralFramesKeepsItsOrder) {
  std::vector<uint32_t> numbers(4100);
  std::vector<sigmill_message> messages;
  for (uint32_t& number : numbers) {
    number = messages.size();
    messages.push_back({{&number, sizeof number}, {}, nullptr});
  }
  std::vector<sigmill_signature> made(messages.size());
  ASSERT_EQ(sigmill_sign_batch(key.get(), messages.data(), made.size(), 0, made.data()),
            SIGMILL_OK);
  for (const size_t i : {0, 4095, 4096, 4099}) {
    EXPECT_TRUE(IsValid("k44", Message::Pure(capi::FromC(messages[i].payload)), BytesOf(made[i])));
  }
}

TEST_F(CLibrary, AStreamGivesTheBytesOfOneCall) {
  const char* const only_messages[] = {"token=sign", nullptr};
  const capi::SharedKey without_mu = capi::OpenKey(capi::Open(only_messages), "k44", 0);
  for (const size_t size : {0, 1 << 20, (1 << 20) + 1, 3 << 20}) {
    std::vector<uint8_t> text(size);
    for (size_t i = 0; i < size; ++i) text[i] = i % 251;
    const sigmill_message message = {ToC(text), hello.context, nullptr};
    ASSERT_EQ(sigmill_sign(key.get(), &message, SIGMILL_DETERMINISTIC, &signature), SIGMILL_OK);
    const auto feed = [&](const capi::SharedKey& with, bool signing) {
      capi::OwnedStream stream(with, signing, capi::FromC(hello.context));
      for (size_t at = 0; at < size; at += 99999) {
        stream.Update(Bytes(text).subspan(at, std::min<size_t>(99999, size - at)));
      }
      return capi::OwnedStream(stream);
    };
    for (const capi::SharedKey& each : {key, without_mu}) {
      sigmill_signature made;
      ASSERT_EQ(sigmill_sign_finish(feed(each, true).get(), SIGMILL_DETERMINISTIC, &made),
                SIGMILL_OK)
          << sigmill_last_error();
      EXPECT_TRUE(std::ranges::equal(BytesOf(made), BytesOf(signature))) << size;
    }
    capi::OwnedStream verifying = feed(key, false);
    EXPECT_EQ(sigmill_verify_finish(verifying.get(), ToC(BytesOf(signature))), SIGMILL_OK);
    verifying.Update(AsBytes("!"));
    EXPECT_EQ(sigmill_verify_finish(verifying.get(), ToC(BytesOf(signature))),
              SIGMILL_INVALID_SIGNATURE);
  }
}

TEST_F(CLibrary, AStreamThatLostAPieceSignsNothing) {
  sigmill_stream* stream = nullptr;
  ASSERT_EQ(sigmill_sign_begin(key.get(), {}, &stream), SIGMILL_OK);
  EXPECT_EQ(sigmill_stream_update(stream, nullptr, 1), SIGMILL_BAD_ARGUMENT);
  EXPECT_EQ(sigmill_stream_update(stream, "more", 4), SIGMILL_BAD_ARGUMENT);
  EXPECT_EQ(sigmill_sign_finish(stream, 0, &signature), SIGMILL_BAD_ARGUMENT);
  EXPECT_EQ(signature.size, 0);
  sigmill_stream_free(stream);
}

TEST_F(CLibrary, AnOlderVersionStillVerifies) {
  const std::string large(2 << 20, 'x');
  for (const sigmill_message& message : {hello, {ToC(AsBytes(large)), {}, nullptr}}) {
    ASSERT_EQ(sigmill_sign(capi::OpenKey(handle, "two", 1).get(), &message, 0, &signature),
              SIGMILL_OK);
    EXPECT_EQ(signature.key_version, 1);
    for (const uint32_t version : {0, 1, 2}) {
      const capi::SharedKey with = capi::OpenKey(handle, "two", version);
      const sigmill_status expected = version == 2 ? SIGMILL_INVALID_SIGNATURE : SIGMILL_OK;
      EXPECT_EQ(sigmill_verify(with.get(), &message, ToC(BytesOf(signature))), expected);
      capi::OwnedStream stream(with, false, capi::FromC(message.context));
      stream.Update(capi::FromC(message.payload));
      EXPECT_EQ(sigmill_verify_finish(stream.get(), ToC(BytesOf(signature))), expected);
    }
  }
}

TEST_F(CLibrary, ManagesKeys) {
  const auto rotate = [&](sigmill_rotation step, uint32_t age) {
    uint32_t version = 0;
    EXPECT_EQ(
        sigmill_rotate_key(handle.get(), "made", step, SIGMILL_UNKNOWN_ALGORITHM, age, &version),
        SIGMILL_OK);
    return version;
  };
  ASSERT_EQ(sigmill_create_key(handle.get(), "made", SIGMILL_ML_DSA_87), SIGMILL_OK);
  const capi::SharedKey made = capi::OpenKey(handle, "made", 0);
  EXPECT_EQ(rotate(SIGMILL_ROTATE, 86400), 0);
  EXPECT_EQ(rotate(SIGMILL_STAGE, 0), 2);
  EXPECT_EQ(rotate(SIGMILL_ACTIVATE, 0), 2);
  EXPECT_EQ(sigmill_disable_key(handle.get(), "made", 2), SIGMILL_OK);
  EXPECT_EQ(sigmill_sign(made.get(), &hello, 0, &signature), SIGMILL_KEY_UNUSABLE);
  EXPECT_EQ(sigmill_enable_key(handle.get(), "made", 2), SIGMILL_OK);
  EXPECT_EQ(sigmill_retire_key(handle.get(), "made", 0), SIGMILL_BAD_ARGUMENT);
  EXPECT_EQ(sigmill_retire_key(handle.get(), "made", 1), SIGMILL_OK);
  EXPECT_EQ(sigmill_sign(made.get(), &hello, 0, &signature), SIGMILL_OK);
  EXPECT_EQ(signature.key_version, 2);

  std::string states;
  const auto note = [](const sigmill_key_version* version, void* text) {
    EXPECT_EQ(version->algorithm, SIGMILL_ML_DSA_87);
    EXPECT_GT(version->created, 0);
    *static_cast<std::string*>(text) += std::string(version->state) + " ";
  };
  EXPECT_EQ(sigmill_list_versions(handle.get(), "made", note, &states), SIGMILL_OK);
  EXPECT_EQ(states, "retired current ");
  EXPECT_EQ(sigmill_disable_key(handle.get(), "made", 0), SIGMILL_OK);
}

TEST_F(CLibrary, MistakesHaveTheirOwnStatus) {
  EXPECT_EQ(sigmill_sign(nullptr, &hello, 0, &signature), SIGMILL_BAD_ARGUMENT);
  EXPECT_EQ(sigmill_sign(key.get(), nullptr, 0, &signature), SIGMILL_BAD_ARGUMENT);
  EXPECT_EQ(sigmill_sign(key.get(), &hello, 0, nullptr), SIGMILL_BAD_ARGUMENT);
  EXPECT_EQ(sigmill_sign(key.get(), &hello, 2, &signature), SIGMILL_BAD_ARGUMENT);
  EXPECT_EQ(sigmill_sign(capi::OpenKey(handle, "absent", 0).get(), &hello, 0, &signature),
            SIGMILL_NO_SUCH_KEY);
  EXPECT_THAT(sigmill_last_error(), HasSubstr("absent"));
  EXPECT_EQ(sigmill_verify(key.get(), &hello, {}), SIGMILL_INVALID_SIGNATURE);
  EXPECT_EQ(sigmill_create_key(handle.get(), "k44", SIGMILL_ML_DSA_44), SIGMILL_KEY_EXISTS);

  const capi::SharedInfo named = capi::Describe(key);
  EXPECT_EQ(named->seed.size + named->private_key.size, 0);
  sigmill_key* made = nullptr;
  const Seed seed = {};
  EXPECT_EQ(sigmill_key_import(SIGMILL_ML_DSA_44, ToC(seed), {}, named->public_key, &made),
            SIGMILL_BAD_ARGUMENT);
  const auto only_public =
      capi::ImportKey(Algorithm::kMlDsa44, {}, {}, capi::FromC(named->public_key));
  EXPECT_EQ(sigmill_sign(only_public.get(), &hello, 0, &signature), SIGMILL_KEY_UNUSABLE);
}

TEST_F(CLibrary, ThreadsShareAKeyThatOutlivesItsHandle) {
  handle = nullptr;
  On64Threads([&](Bytes text) { ExpectToSign(text); });
}

TEST_F(CLibrary, LivesBesideTheHostsOwnGrpc) {
  if (!OnServer()) GTEST_SKIP() << "it needs a server";
  client::Options options;
  options.address = Variable("SIGMILL_SERVER");
  options.token = Variable("SIGMILL_TOKEN");
  EXPECT_TRUE((*client::Connect(options))->GetPublicKey({"k44"}).ok());
  ExpectToSign({});
}

TEST_F(CLibrary, ParentAndChildrenEachGetTheirOwnSignatures) {
  const auto sign_as = [&](char who) {
    for (char turn = 0; turn < 40; ++turn) ExpectToSign(AsBytes(std::string{who, turn}));
  };
  sign_as('p');
  const pid_t first = Fork([&] { sign_as('a'); });
  const pid_t second = Fork([&] { Await(Fork([&] { sign_as('b'); })); });
  sign_as('q');
  Await(first);
  Await(second);
}

TEST_F(CLibrary, AForkAmidOtherThreadsCallsLeavesNothingLocked) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer's own allocator may be left locked";
#endif
  ExpectToSign({});
  const capi::SharedKey here = capi::GenerateKey(Algorithm::kMlDsa44);
  std::vector<std::jthread> busy;
  for (const capi::SharedKey& each : {key, here, here}) {
    busy.emplace_back([&, each](const std::stop_token& stop) {
      for (sigmill_signature made; !stop.stop_requested();)
        sigmill_sign(each.get(), &hello, 0, &made);
    });
  }
  for (int turn = 0; turn < 50; ++turn) {
    Await(Fork([&] {
      ExpectToSign(AsBytes("child"));
      EXPECT_EQ(sigmill_sign(here.get(), &hello, 0, &signature), SIGMILL_OK);
    }));
  }
}

TEST_F(CLibrary, NothingIsNotValid) {
  sigmill_status verdict = SIGMILL_OK;
  EXPECT_EQ(sigmill_verify_batch(key.get(), &hello, nullptr, 0, &verdict), SIGMILL_BAD_ARGUMENT);
}

TEST_F(CLibrary, AHandleMayBeOpenedWithoutKeyChanges) {
  const char* const settings[] = {"manage_keys=false", nullptr};
  EXPECT_EQ(sigmill_disable_key(capi::Open(settings).get(), "k87", 0), SIGMILL_DENIED);
}

// Without a fork, it still has the connections that it made with its rights.
TEST_F(CLibrary, AProcessThatDropsItsRightsKeepsOnlyItsKeys) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  for (const bool replaced : {false, true}) {
    Await(Fork([&] {
      const pid_t agent = OpenWithOwnAgent();
      if (replaced) kill(agent, SIGKILL), waitpid(agent, nullptr, 0);
      ExpectToSign({});
      ASSERT_EQ(setuid(65534), 0);

      ExpectToSign({});
      sigmill_key* other = nullptr;
      EXPECT_EQ(sigmill_key_open(handle.get(), "k65", 0, &other), SIGMILL_DENIED);
      EXPECT_EQ(sigmill_disable_key(handle.get(), "k44", 0), SIGMILL_DENIED);
      EXPECT_EQ(sigmill_create_key(handle.get(), "own", SIGMILL_ML_DSA_44), SIGMILL_DENIED);
      const auto only = [](const auto* listed, void*) { EXPECT_STREQ(listed->name, "k44"); };
      EXPECT_EQ(sigmill_list_keys(handle.get(), only, nullptr), SIGMILL_OK);
      EXPECT_EQ(sigmill_list_versions(handle.get(), nullptr, only, nullptr), SIGMILL_OK);
      EXPECT_EQ(sigmill_list_versions(handle.get(), "k65", only, nullptr), SIGMILL_DENIED);
    }));
  }
}

TEST_F(CLibrary, ChildrenDoNotShareRandomness) {
  const capi::SharedKey here = capi::GenerateKey(Algorithm::kMlDsa44);
  ASSERT_EQ(sigmill_sign(here.get(), &hello, 0, &signature), SIGMILL_OK);
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const pid_t child = Fork([&] {
    sigmill_sign(here.get(), &hello, 0, &signature);
    EXPECT_EQ(write(ends[1], signature.bytes, 32), 32);
  });
  sigmill_sign(here.get(), &hello, 0, &signature);
  Seed theirs = {};
  EXPECT_EQ(read(ends[0], theirs.data(), 32), 32);
  EXPECT_FALSE(std::ranges::equal(theirs, BytesOf(signature).first(32)));
  Await(child);
}

TEST_F(CLibrary, ADaemonMayCloseEveryDescriptorAndUseItsNumber) {
  ExpectToSign({});
  Await(Fork([&] {
    closefrom(3);
    std::vector<int> own;
    while (own.size() < 100) own.push_back(memfd_create("own", 0));
    ExpectToSign({});
    key = nullptr;
    handle = nullptr;
    for (const int number : own) EXPECT_EQ(lseek(number, 0, SEEK_END), 0);
  }));
}

TEST_F(CLibrary, AnAgentThatDiesIsReplacedAndTheLastEndsWithItsHandle) {
  ExpectToSign({});
  Await(Fork([&] {
    const pid_t agent = OpenWithOwnAgent();
    ASSERT_GT(agent, 0);
    kill(agent, SIGKILL);
    clearenv();  // NOLINT(concurrency-mt-unsafe): a child has one thread
    ExpectToSign({});
    waitpid(agent, nullptr, 0);
    key = nullptr;
    handle = nullptr;
    Await(-1);
  }));
}

TEST_F(CLibrary, ABatchOutlivesTheAgentThatHadIt) {
  Await(Fork([&] {
    const pid_t agent = OpenWithOwnAgent();
    ASSERT_GT(agent, 0);
    Await(Fork([&] {  // which leaves it no connection to start with
      const std::vector messages(2000, hello);
      std::vector<sigmill_signature> made(messages.size());
      const std::jthread killer([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        kill(agent, SIGKILL);
      });
      ASSERT_EQ(sigmill_sign_batch(key.get(), messages.data(), made.size(), 0, made.data()),
                SIGMILL_OK);
      EXPECT_TRUE(IsValid("k44", Message::Pure(AsBytes("hello"), AsBytes("context")),
                          BytesOf(made.back())));
    }));
  }));
}

TEST_F(CLibrary, AChangeIsNotRepeatedWhenTheAgentDiesWithIt) {
  namespace fs = std::filesystem;
  if (OnServer()) GTEST_SKIP() << "it holds the agent up with the key directory's lock";
  Await(Fork([&] {
    const pid_t agent = OpenWithOwnAgent();
    ASSERT_GT(agent, 0);
    const fs::path directory = Variable("SIGMILL_KEYS");
    absl::StatusOr<Descriptor> lock = keys::LockDirectory(directory);
    ASSERT_TRUE(lock.ok()) << lock.status();
    const std::jthread killer([&](const std::stop_token& stop) {
      const auto is_directory = [&](const fs::path& file) {
        std::error_code closed;
        return fs::equivalent(file, directory, closed);
      };
      // A reload opens the directory too, but only for a moment.
      for (int seen = 0; seen < 20 && !stop.stop_requested();) {
        const fs::directory_iterator files("/proc/" + std::to_string(agent) + "/fd");
        seen = std::ranges::any_of(files, is_directory) ? seen + 1 : 0;
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      }
      kill(agent, SIGKILL);
      waitpid(agent, nullptr, 0);
      *lock = Descriptor();
    });
    EXPECT_EQ(sigmill_rotate_key(handle.get(), "k44", SIGMILL_ROTATE, SIGMILL_UNKNOWN_ALGORITHM, 0,
                                 nullptr),
              SIGMILL_INTERNAL);
    EXPECT_EQ(capi::Describe(key)->version, 1);
  }));
}

}  // namespace
}  // namespace sigmill
