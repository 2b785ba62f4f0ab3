// What a signature on a GPU costs the host: the real engine, from Submit to the caller's buffer,
// over a device with an H100's sizes that finishes at once. The driver's own work is not in it, nor
// are the device's copies, though they do empty the caches.
#include <atomic>
#include <cstdio>
#include <ctime>
#include <future>

#include "bench/gpu/settings.h"
#include "bench/tapped_backend.h"
#include "host/engine.h"
#include "tests/known_answers/suite.h"
#include "tests/simt/simt.h"

namespace sigmill::bench {
namespace {

using known_answers::Require;
using Micros = std::chrono::duration<double, std::micro>;

std::atomic<bool> blank = false;

// The device's signatures are zeros. The samples are really signed, and then blanked to match.
Result<> SignAndBlank(Worker& real, Algorithm algorithm, std::span<const SignItem> items) {
  SIGMILL_TRY(real.Sign(algorithm, items));
  for (const SignItem& item : items) Wipe(item.signature, blank ? SignatureBytes(algorithm) : 0);
  return {};
}

void FinishAtOnce(Algorithm algorithm) {
  blank = true;
  simt::StandIn([algorithm, last = kernels::PipelineFor(algorithm).compare_challenge.entry](
                    const simt::KernelCall& call) {
    const kernels::Chunk* const chunk = simt::ArgumentOf(call, last);
    if (chunk == nullptr) return;
    std::fill_n(chunk->signatures, chunk->messages * SignatureBytes(algorithm), 0);
    chunk->tally->signatures = chunk->messages;
    std::fill_n(chunk->verdicts, chunk->messages, 1);
  });
}

struct Reading {
  Micros host_time;
  uint64_t signatures;
};

// Each request has messages of its own, and is submitted again when it ends.
class ClosedLoop {
 public:
  ClosedLoop(Engine& engine, Algorithm algorithm, size_t batch)
      : engine_(engine),
        key_(KeyPair::FromSeed(*NewBestCpuBackend(), algorithm, {})),
        batch_(batch),
        requests_(CeilDiv(engine.saturating_items(), batch)),
        texts_(requests_ * batch) {
    for (const Seed& text : texts_) items_.push_back(Message::Pure(text));
  }

  // Readings before and after `count` signatures, with neither filling up nor running dry in them.
  std::array<Reading, 2> Run(uint64_t count) {
    marks_ = {2 * requests_, 2 * requests_ + CeilDiv<uint64_t>(count, batch_)};
    for (size_t request = 0; request < requests_; ++request) Submit(request);
    ended_.get_future().wait();
    Require(!failed_, "a request failed");
    return readings_;
  }

 private:
  void Submit(size_t request) {
    const absl::Status status =
        engine_.Submit(SignRequest{key_, std::span(items_).subspan(request * batch_, batch_)},
                       [this, request](const Outcome& outcome) { Done(request, outcome.status); });
    if (!status.ok()) Done(request, status);
  }

  void Done(size_t request, const absl::Status& status) {
    if (!status.ok()) failed_ = true;
    const uint64_t done = ++done_;
    if (done == marks_[0] || done == marks_[1]) {
      const Micros process(1e6 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
      readings_[done == marks_[1]] = {process - simt::StandInTime(), done_ * batch_};
    }
    if (done < marks_[1] && !failed_) return Submit(request);
    if (++retired_ == requests_) ended_.set_value();
  }

  Engine& engine_;
  const std::shared_ptr<const KeyPair> key_;
  const size_t batch_;
  const size_t requests_;
  std::vector<Seed> texts_;
  std::vector<Message> items_;
  std::array<uint64_t, 2> marks_{};
  std::array<Reading, 2> readings_{};
  std::atomic<uint64_t> done_ = 0;
  std::atomic<size_t> retired_ = 0;
  std::atomic<bool> failed_ = false;
  std::promise<void> ended_;
};

void Measure(Settings& settings) {
  const Algorithm algorithm = settings.ParameterSet();
  const size_t batch = settings.Number("batch", 256);
  const uint64_t count = settings.Number("count", 5'000'000);
  const uint32_t most_ns = settings.Number("most-ns", 0);
  simt::Reset(
      {.sms = static_cast<int>(settings.Number("sms", 132)), .memory_bytes = size_t{80} << 30});
  settings.ExpectAllUsed();
  Require(batch > 0 && count > 0, "batch and count must be 1 or more");

  EngineOptions options;
  options.backend = cuda::kName;
  options.queue = kUnboundedQueue;
  options.log = [](Severity severity, const std::string& text) {
    if (severity != Severity::kInfo) std::fprintf(stderr, "%s\n", text.c_str());
  };
  options.new_cpu_backend = [](std::string_view) {
    return std::make_unique<TappedBackend>("blanking", SignAndBlank);
  };
  simt::StandIn(nullptr);
  auto engine = Engine::Start(options);
  Require(engine.ok(), engine.status().ToString());
  FinishAtOnce(algorithm);
  ClosedLoop loop(**engine, algorithm, batch);
  const auto [before, after] = loop.Run(count);
  engine->reset();
  const auto signatures = static_cast<double>(after.signatures - before.signatures);
  const double each = (after.host_time - before.host_time).count() / signatures;
  std::printf("| %zu | %.3f |\n", batch, each);
  Require(most_ns == 0 || 1000 * each <= most_ns, "that is more than most-ns");
}

}  // namespace
}  // namespace sigmill::bench

int main(int argc, char** argv) try {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  sigmill::bench::Settings settings(arguments);
  sigmill::bench::Require(arguments.empty(),
                          "usage: sigmill-host-cost [alg= batch= count= sms= most-ns=]");
  sigmill::bench::Measure(settings);
} catch (const std::exception& error) {
  std::printf("FAILED: %s\n", error.what());
  return 1;
}
