// What the unit tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <future>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "cpu_fallback/reference/reference.h"
#include "host/engine.h"
#include "tests/known_answers/suite.h"

namespace sigmill {

using known_answers::Buffer;
using known_answers::Must;

inline std::shared_ptr<const KeyPair> TestKey(uint8_t n,
                                              Algorithm algorithm = Algorithm::kMlDsa44) {
  return KeyPair::FromSeed(*reference::NewBackend(), algorithm, {n});
}

// Distinct messages under one key, with room for their signatures.
class Work {
 public:
  Work(std::shared_ptr<const KeyPair> key, size_t count, bool deterministic = true)
      : key_(std::move(key)),
        deterministic_(deterministic),
        signatures_(count, Buffer(SignatureBytes(key_->algorithm()), 0xEE)) {
    for (size_t i = 0; i < count; ++i) messages_.push_back("message " + std::to_string(i));
    for (const std::string& message : messages_) items_.push_back(Message::Pure(AsBytes(message)));
  }

  [[nodiscard]] SignRequest request() const { return {key_, items_, deterministic_}; }
  [[nodiscard]] const std::vector<Buffer>& signatures() const { return signatures_; }

  void DropKey() { key_.reset(); }

  // The promise throws if the engine answers twice.
  absl::Status Submit(Engine& engine, const Scheduling& scheduling = {}) {
    return engine.Submit(
        request(), [promise = promise_](const Outcome& o) { promise->set_value(o); }, scheduling);
  }
  // These two leave zeros if the engine gives no signatures.
  Outcome Wait() { return Keep(promise_->get_future().get()); }
  Outcome Run(Engine& engine) { return Keep(engine.Run(request())); }

  // Deterministic, and straight on a back end's worker.
  Result<> SignOn(Worker& worker, const SigningKey& key, const VerifyingKey* verifier = nullptr) {
    const std::vector<const VerifyingKey*> verifiers(verifier != nullptr ? items_.size() : 0,
                                                     verifier);
    return worker.Sign(key_->algorithm(), ItemsFor(key), {verifiers});
  }
  std::vector<SignItem> ItemsFor(const SigningKey& key) {
    static constexpr Seed kRnd{};
    std::vector<SignItem> items(items_.size());
    for (size_t i = 0; i < items.size(); ++i)
      items[i] = {&key, items_[i], kRnd.data(), signatures_[i].data()};
    return items;
  }

  // The reference's bytes if deterministic, and otherwise valid in the reference's eyes.
  [[nodiscard]] bool Correct() const {
    const auto backend = reference::NewBackend();
    const auto worker = Must(backend->NewWorker());
    const Algorithm algorithm = key_->algorithm();
    if (deterministic_) {
      Work expected(key_, items_.size());
      Must(
          expected.SignOn(*worker, *Must(worker->PrepareSigningKey(algorithm, key_->private_key))));
      return expected.signatures_ == signatures_;
    }
    return VerifyOn(*worker, *Must(worker->PrepareVerifyingKey(algorithm, key_->public_key.bytes)));
  }

  [[nodiscard]] bool VerifyOn(Worker& worker, const VerifyingKey& key) const {
    std::vector<VerifyItem> items(items_.size());
    for (size_t i = 0; i < items.size(); ++i) items[i] = {&key, items_[i], signatures_[i]};
    Must(worker.Verify(key_->algorithm(), items));
    return std::ranges::all_of(items, &VerifyItem::valid);
  }

  [[nodiscard]] bool Zeroed() const {
    return std::ranges::all_of(signatures_, [](const Buffer& s) { return s == Buffer(s.size()); });
  }

 private:
  Outcome Keep(Outcome outcome) {
    const uint8_t* next = outcome.signatures.get();
    for (Buffer& signature : signatures_) {
      const size_t size = signature.size();
      signature = next != nullptr ? Buffer(next, next + size) : Buffer(size);
      if (next != nullptr) next += size;
    }
    return outcome;
  }

  std::shared_ptr<const KeyPair> key_;
  bool deterministic_;
  std::vector<std::string> messages_;
  std::vector<Buffer> signatures_;
  std::vector<Message> items_;
  std::shared_ptr<std::promise<Outcome>> promise_ = std::make_shared<std::promise<Outcome>>();
};

// Such as "cuda", "avx2+cuda", or the error.
inline std::string Who(const Outcome& outcome) {
  if (!outcome.status.ok()) return outcome.status.ToString();
  std::set<std::string> names;
  for (const auto& share : outcome.shares) names.emplace(share.backend);
  std::string joined;
  for (const std::string& name : names) joined += (joined.empty() ? "" : "+") + name;
  return joined;
}

inline std::string BestCpu() { return std::string(NewBestCpuBackend()->name()); }

// The limit only keeps a broken test from hanging.
template <class Condition>
bool Eventually(Condition condition) {
  for (int tries = 0; tries < 120'000 && !condition(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return condition();
}

class LogBook {
 public:
  auto Writer() {
    return [this](Severity severity, const std::string& line) {
      const std::lock_guard lock(mutex_);
      text_ += std::array{"", "WARNING ", "ERROR "}[static_cast<size_t>(severity)] + line + "\n";
    };
  }
  std::string text() {
    const std::lock_guard lock(mutex_);
    return text_;
  }

 private:
  std::mutex mutex_;
  std::string text_;
};

}  // namespace sigmill
