#include "host/gpu_service.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "host/crossover.h"
#include "host/self_test.h"

namespace sigmill {
namespace {

VerifyAfterSign Policy(const EngineOptions& options) {
  if (!options.verify_after_sign) return VerifyAfterSign::kIfDeterministic;
  return *options.verify_after_sign ? VerifyAfterSign::kAlways : VerifyAfterSign::kNever;
}

}  // namespace

GpuService::~GpuService() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  if (supervisor_.joinable()) supervisor_.join();
}

Result<size_t> GpuService::Open(std::optional<int> cpu_threads) {
  session_ = std::make_unique<Session>();
  auto opened = cuda::OpenDevice(ordinal_, options_.cuda);
  SIGMILL_TRY(opened);
  cuda::Gpu& gpu = *(session_->gpu = *std::move(opened));

  // Each stream may be preparing one key beyond the caches. Its batch holds at most its share of
  // each cache, so there is always a key to evict, and always a place for a new one.
  const size_t streams = gpu.options().streams;
  if (gpu.options().keys < 3 * streams) return Error{"it needs room for three keys a stream", true};
  const size_t cached = (gpu.options().keys - streams) / 2;
  session_->keys = std::make_unique<KeyCache>(cached, key_counts_);
  session_->appetite = {.gpu = true,
                        .least = std::max<size_t>(gpu.chunk() / 4, 1),
                        .most = gpu.chunk(),
                        .most_beside_prompt = gpu.chunk(),
                        .most_slices = cached / streams};

  size_t crossover = 0;
  for (size_t stream = 0; stream < streams; ++stream) {
    auto worker = gpu.NewGpuWorker();
    SIGMILL_TRY(worker);
    if (stream == 0) SIGMILL_TRY(SelfTest(**worker, cpu_));
    if (stream == 0 && cpu_threads) {
      auto measured = MeasureCrossover(**worker, cpu_, *cpu_threads, gpu.chunk());
      SIGMILL_TRY(measured);
      crossover = *measured;
    }
    auto cpu_worker = cpu_.NewWorker();
    SIGMILL_TRY(cpu_worker);
    session_->runners.push_back(std::make_unique<Runner>(
        *std::move(worker), *session_->keys, Policy(options_), wrong_results_,
        std::make_unique<SampleCheck>(*std::move(cpu_worker), cpu_keys_)));
  }
  return crossover;
}

void GpuService::Start(const Result<size_t>& opened) {
  if (opened.ok()) {
    EnterService();
  } else {
    Fail(opened.error());
  }
  supervisor_ = std::thread(&GpuService::Supervise, this);
}

void GpuService::EnterService() {
  queue_.GpuJoined();
  out_of_service_ = false;
  options_.log(Severity::kInfo,
               absl::StrCat("cuda: GPU ", ordinal_, " is in service with ",
                            session_->runners.size(), " streams: ", session_->gpu->description()));
}

void GpuService::Supervise() {
  for (int backoff = 0;; backoff = std::min(backoff + 1, 6)) {
    if (!out_of_service_) {
      std::vector<std::jthread> threads;
      for (const auto& runner : session_->runners) {
        threads.emplace_back(&GpuService::Serve, this, std::ref(*runner));
      }
    }
    if (!out_of_service_) return;  // the threads ended because the queue has closed

    // A hung stream may yet wake and write to its buffers, so they are kept until it has.
    do {
      if (needs_restart_ || !Sleep(options_.gpu_retry_delay * (1 << backoff))) return;
    } while (session_->gpu != nullptr && !session_->gpu->Idle());

    session_.reset();
    if (const Result<size_t> opened = Open(std::nullopt); opened.ok()) {
      EnterService();
    } else {
      Fail(opened.error());
    }
  }
}

void GpuService::Serve(Runner& runner) {
  while (true) {
    const Batch batch = queue_.Take(session_->appetite, out_of_service_);
    if (batch.empty()) return;
    if (forget_keys_.exchange(false)) session_->keys->ForgetSigningKeys();
    if (const Result<> result = runner.Run(batch); !result.ok()) Fail(result.error());
    // Another stream's fault puts this one's results in doubt too.
    if (out_of_service_) {
      failed_over_items_ += CountItems(batch);
      queue_.GiveBack(batch);
      return;
    }
    options_.on_batch(session_->gpu->name(), CountItems(batch));
    queue_.Finish(batch, absl::OkStatus(), session_->gpu->name());
  }
}

void GpuService::Fail(const Error& error) {
  if (error.needs_restart) needs_restart_ = true;
  options_.log(Severity::kError,
               absl::StrCat("cuda: GPU ", ordinal_, " is out of service: ", error.message,
                            error.needs_restart ? ". Restart Sigmill to use it again"
                                                : ". It returns when it passes its self-test"));
  if (out_of_service_.exchange(true)) return;
  ++failures_;
  queue_.Wake();
  queue_.GpuLeft();
}

bool GpuService::Sleep(std::chrono::milliseconds duration) {
  std::unique_lock lock(mutex_);
  return !wake_.wait_for(lock, duration, [&] { return stopping_; });
}

BackendStatus GpuService::status() const {
  return {.backend = "cuda",
          .device = std::to_string(ordinal_),
          .in_service = !out_of_service_,
          .needs_restart = needs_restart_,
          .failures = failures_,
          .failed_over_items = failed_over_items_,
          .wrong_results = wrong_results_,
          .key_cache_hits = key_counts_.hits,
          .key_cache_misses = key_counts_.misses,
          .key_cache_evictions = key_counts_.evictions};
}

}  // namespace sigmill
