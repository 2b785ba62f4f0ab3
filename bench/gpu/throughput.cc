// The engine in a closed loop: `in-flight` callers each submit batches of 32-byte messages.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <future>
#include <set>

#include "bench/gpu/rig.h"
#include "host/engine.h"
#include "tests/known_answers/suite.h"

namespace sigmill::bench {
namespace {

using known_answers::Require;
using Clock = std::chrono::steady_clock;
using Micros = std::chrono::duration<double, std::micro>;

class Caller {
 public:
  Caller(Engine& engine, std::shared_ptr<const KeyPair> key, size_t batch, bool deterministic)
      : engine_(engine), key_(std::move(key)), deterministic_(deterministic), texts_(batch) {
    for (const Seed& text : texts_) to_sign_.push_back(Message::Pure(text));
  }

  // Messages first, first + 1, and so on.
  void Sign(uint64_t first) {
    for (Seed& text : texts_) std::memcpy(text.data(), &++first, sizeof first);
    signatures_ = nullptr;
    signatures_ = Run(SignRequest{key_, to_sign_, deterministic_});
  }

  // Makes the last signatures those to verify: in a buffer of the engine's, or in plain memory.
  void Claim(bool pinned) {
    const size_t size = SignatureBytes(key_->algorithm());
    const SignatureBuffer plain = signatures_ =
        BufferPool::PlainCopy(signatures_, texts_.size() * size);
    if (pinned) {
      signatures_ = engine_.NewBuffer(texts_.size() * size);
      std::memcpy(signatures_.get(), plain.get(), texts_.size() * size);
    }
    const Bytes all(signatures_.get(), texts_.size() * size);
    to_verify_.clear();
    for (size_t i = 0; i < texts_.size(); ++i)
      to_verify_.push_back({to_sign_[i], all.subspan(i * size, size)});
  }

  void Verify() {
    Run(VerifyRequest{{key_, &key_->public_key}, to_verify_});
    Require(std::ranges::all_of(to_verify_, &VerifyRequest::Item::valid), "a signature is invalid");
  }

  std::vector<Micros> latencies;
  std::set<std::string> backends;

 private:
  SignatureBuffer Run(Request request) {
    const auto start = Clock::now();
    const Outcome outcome = engine_.Run(std::move(request));
    latencies.emplace_back(Clock::now() - start);
    if (!outcome.status.ok()) throw std::runtime_error(outcome.status.ToString());
    for (const Outcome::Share& share : outcome.shares) backends.emplace(share.backend);
    return outcome.signatures;
  }

  Engine& engine_;
  std::shared_ptr<const KeyPair> key_;
  bool deterministic_;
  std::vector<Seed> texts_;
  SignatureBuffer signatures_;
  std::vector<Message> to_sign_;
  std::vector<VerifyRequest::Item> to_verify_;
};

std::unique_ptr<Engine> StartEngine(Settings& settings) {
  EngineOptions options;
  options.backend = settings.Text("backend", "auto");
  options.threads = static_cast<int>(settings.Number("threads", 0));
  options.cuda = CudaOptions(settings);
  options.queue = kUnboundedQueue;
  if (options.backend == "cuda") options.gpus = {static_cast<int>(settings.Number("gpu", 0))};
  if (const auto text = settings.Text("verify-after-sign", ""); !text.empty()) {
    options.verify_after_sign = text != "0";
  }
  options.log = [](Severity severity, const std::string& text) {
    if (severity != Severity::kInfo) std::fprintf(stderr, "%s\n", text.c_str());
  };
  auto engine = Engine::Start(options);
  if (!engine.ok()) throw std::runtime_error(std::string(engine.status().message()));
  return *std::move(engine);
}

}  // namespace

void Throughput(Settings& settings) {
  const auto key = KeyPair::FromSeed(*NewBestCpuBackend(), settings.ParameterSet(), {});
  const std::string operation = settings.Text("operation", "sign");
  const bool deterministic = settings.Number("deterministic", 0) != 0;
  const uint64_t count = settings.Number("count", 999'999'999);
  const std::chrono::seconds duration(settings.Number("seconds", 2));
  const auto engine = StartEngine(settings);
  const bool pinned = settings.Number("pinned", 1) != 0;
  const auto saturating = static_cast<uint32_t>(std::min(engine->saturating_items(), count));
  const uint32_t batch = settings.Number("batch", std::min(saturating / 8 + 1, 4096U));
  const size_t in_flight =
      settings.Number("in-flight", std::clamp(saturating / std::max(batch, 1U), 16U, 256U));
  settings.ExpectAllUsed();
  Require(batch > 0 && in_flight > 0, "batch and in-flight must be 1 or more");
  Require(operation == "sign" || operation == "verify", "operation must be sign or verify");

  std::vector<std::unique_ptr<Caller>> callers(in_flight);
  for (auto& caller : callers) {
    caller = std::make_unique<Caller>(*engine, key, batch, deterministic);
  }
  const auto on_all = [&](auto body) {
    std::vector<std::future<void>> threads;
    for (auto& caller : callers) {
      threads.push_back(std::async(std::launch::async, body, std::ref(*caller)));
    }
    for (auto& thread : threads) thread.get();
  };
  on_all([&](Caller& caller) {  // untimed: it prepares the keys, and touches the buffers
    caller.Sign(0);
    caller.Claim(pinned && operation == "verify");
    caller.Verify();
    caller.latencies.clear();
  });

  const auto attempts = [&] { return engine->backends().front().attempts; };
  const uint64_t attempts_before = attempts();
  std::atomic<uint64_t> next = 0;
  const std::clock_t cpu_before = std::clock();
  const auto start = Clock::now();
  on_all([&](Caller& caller) {
    while (Clock::now() < start + duration) {
      const uint64_t first = next.fetch_add(batch);
      if (first >= count) return;
      operation == "sign" ? caller.Sign(first + batch) : caller.Verify();
    }
  });
  const Micros elapsed = Clock::now() - start;
  const double cpu_us = 1e6 * static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC;

  std::vector<Micros> latencies;
  std::set<std::string> backends;
  for (const auto& caller : callers) {
    latencies.insert(latencies.end(), caller->latencies.begin(), caller->latencies.end());
    backends.insert(caller->backends.begin(), caller->backends.end());
    caller->Claim(false);
    caller->Verify();
  }
  for (const BackendStatus& status : engine->backends()) {
    Require(status.in_service && status.failures == 0, "GPU " + status.device + " failed");
  }
  Require(!latencies.empty(), "nothing was timed");
  std::ranges::sort(latencies);
  const auto items = static_cast<double>(latencies.size() * batch);
  std::printf("%.0f a second; batches of %u took %.0f us (median), %.0f us (p99); on",
              1e6 * items / elapsed.count(), batch, latencies[latencies.size() / 2].count(),
              latencies[latencies.size() * 99 / 100].count());
  for (const std::string& backend : backends) std::printf(" %s", backend.c_str());
  if (backends == std::set<std::string>{"cuda"} && operation == "sign") {
    std::printf(", with %.2f attempts and %.2f us of host CPU a signature",
                static_cast<double>(attempts() - attempts_before) / items, cpu_us / items);
  }
  std::printf("\n");
}

}  // namespace sigmill::bench
