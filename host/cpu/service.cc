#include "host/cpu/service.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/resources.h"
#include "base/thread_name.h"
#include "host/self_test.h"

namespace sigmill {
namespace {

// The end of a batch wastes about one signature's work on speculation, and a new request waits for
// one batch. Bulk work alone can have 64; at 16, a single call waits for about 2 ms.
constexpr BatchLimits kCpuBatchLimits = {
    .gpu = false, .least = 2, .most = 64, .most_beside_small = 16, .most_keys = 64};

}  // namespace

CpuWorkers CpuService::WorkersFor(const EngineOptions& options) {
  if (options.backend == cuda::kName) return {0, false};
  if (options.threads > 0) return {static_cast<size_t>(options.threads), false};
  return {UsableCores(), true};
}

Result<std::unique_ptr<CpuBackend>> CpuService::ChooseBackend(const EngineOptions& options) {
  const bool named = options.backend != "auto" && options.backend != "cuda";
  std::unique_ptr<CpuBackend> chosen;
  std::string why_not = "there is none of that name";
  for (const std::string_view name : kCpuBackendNames) {
    if (named && name != options.backend) continue;
    Severity severity = Severity::kInfo;
    if (chosen != nullptr) {
      why_not = std::string(chosen->name()) + " comes first";
    } else if (auto backend = options.new_cpu_backend(name); !backend.ok()) {
      why_not = backend.error().message;
    } else if (const Result<> tested = SelfTest(**backend); !tested.ok()) {
      why_not = tested.error().message;
      severity = Severity::kError;
    } else {
      chosen = *std::move(backend);
      continue;
    }
    if (options.backend == "auto")
      options.log(severity, std::string(name) + ": not used: " + why_not);
  }
  if (chosen == nullptr) return Error{why_not};
  return chosen;
}

void CpuService::WhenGpusWouldPay(std::function<void()> then) {
  start_gpus_ = std::move(then);
  gpus_deferred_ = true;
}

Result<size_t> CpuService::Start() {
  const size_t count = scheduler_.cpu_workers().count;
  while (runners_.size() <= count) {
    auto worker = backend_->NewWorker();
    SIGMILL_TRY(worker);
    runners_.push_back(std::make_unique<Runner>(*workers_.emplace_back(*std::move(worker)), keys_,
                                                options_.verify_after_sign.value_or(false)));
  }
  for (size_t i = 1; i <= count; ++i) {
    threads_.emplace_back([this, i] {
      NameThisThread(absl::StrCat("cpu-worker", i));
      Work(*runners_[i]);
    });
  }
  options_.log(Severity::kInfo, absl::StrCat(std::string(backend_->name()), ": in service with ",
                                             count, " threads"));
  return 4 * kCpuBatchLimits.most * count;
}

// A worker that waits for a core is busy too.
void CpuService::Work(Runner& runner) {
  const std::atomic<bool> never = false;
  while (true) {
    const Clock::time_point start = Clock::now();
    Clock::duration slept = {};
    const Batch batch = scheduler_.Take(kCpuBatchLimits, never, &slept);
    if (batch.empty()) return;
    Run(runner, batch);
    worked_.WithOwn([&](Clock::duration& own) { own += Clock::now() - start - slept; });
  }
}

void CpuService::Run(Runner& runner, const Batch& batch) {
  const bool timed =
      gpus_deferred_ && CountItems(batch) >= std::min(options_.gpu_min_batch, kCpuBatchLimits.most);
  const Clock::time_point start = timed ? Clock::now() : Clock::time_point();
  absl::Status status;
  if (const Result<> result = runner.Run(batch); !result.ok()) {
    if (result.error().wrong_result) ++wrong_results_;
    status = absl::InternalError(std::string(backend_->name()) + ": " + result.error().message);
    options_.log(Severity::kError, std::string(status.message()));
  }
  if (timed && Clock::duration(busy_time_ += (Clock::now() - start).count()) >=
                   options_.gpus_after * scheduler_.cpu_workers().count) {
    gpus_deferred_ = false;
    start_gpus_();
  }
  options_.on_batch(backend_->name(), CountItems(batch));
  scheduler_.Finish(batch, status, backend_->name());
}

BackendStatus CpuService::status() const {
  std::chrono::duration<double> worked{};
  worked_.WithEach([&](const Clock::duration& each) { worked += each; });
  return {.backend = std::string(backend_->name()),
          .device = "cpu",
          .in_service = true,
          .wrong_results = wrong_results_,
          .key_cache_hits = key_counts_.hits,
          .key_cache_misses = key_counts_.misses,
          .key_cache_evictions = key_counts_.evictions,
          .busy_seconds = worked.count() / static_cast<double>(scheduler_.cpu_workers().count)};
}

}  // namespace sigmill
