#include "host/engine.h"

#include <algorithm>
#include <future>

#include "absl/strings/str_cat.h"
#include "base/resources.h"
#include "base/status.h"
#include "base/thread_name.h"
#include "host/gpu_fleet.h"
#include "host/key_cache.h"
#include "host/runner.h"
#include "host/self_test.h"
#include "host/work_queue.h"

namespace sigmill {
namespace {

// The end of a batch wastes about one signature's work on speculation, and a new request waits for
// one batch. Bulk work alone can have 64; at 16, a single call waits for about 2 ms.
constexpr Appetite kCpuAppetite = {
    .gpu = false, .least = 2, .most = 64, .most_beside_prompt = 16, .most_keys = 64};

CpuWorkers CpuWorkersFor(const EngineOptions& options) {
  if (options.backend == cuda::kName) return {0, false};
  if (options.threads > 0) return {static_cast<size_t>(options.threads), false};
  return {UsableCores(), true};
}

absl::Status CannotRun(const std::string& backend, const std::string& why) {
  return absl::FailedPreconditionError(absl::StrCat("back end ", backend, " cannot run: ", why));
}

}  // namespace

std::vector<std::string> BackendChoices() {
  std::vector<std::string> choices = {"auto", "cuda"};
  choices.insert(choices.end(), kCpuBackendNames.begin(), kCpuBackendNames.end());
  return choices;
}

Engine::Engine(EngineOptions options)
    : options_(std::move(options)),
      queue_(std::make_unique<WorkQueue>(CpuWorkersFor(options_), buffers_)),
      cpu_keys_(std::make_unique<KeyCache>(options_.cpu_cached_keys, cpu_key_counts_)) {}

Engine::~Engine() { queue_->Close(); }

absl::StatusOr<std::unique_ptr<Engine>> Engine::Start(EngineOptions options) {
  std::unique_ptr<Engine> engine(new Engine(std::move(options)));
  const std::string& backend = engine->options_.backend;
  if (backend != "auto" && backend != "cuda" && !engine->options_.gpus.empty()) {
    return absl::InvalidArgumentError("GPUs are named, but back end " + backend + " uses none");
  }
  absl::Status status = engine->ChooseCpuBackend();
  if (status.ok() && (backend == "auto" || backend == "cuda")) status = engine->StartGpus();
  if (status.ok() && backend != "cuda") status = engine->StartCpuWorkers();
  if (!status.ok()) return status;
  return engine;
}

// A GPU needs a CPU back end too, for its self-test and its samples.
absl::Status Engine::ChooseCpuBackend() {
  const bool named = options_.backend != "auto" && options_.backend != "cuda";
  std::string why_not = "there is none of that name";
  for (const std::string_view name : kCpuBackendNames) {
    if (named && name != options_.backend) continue;
    Severity severity = Severity::kInfo;
    if (cpu_ != nullptr) {
      why_not = std::string(cpu_->name()) + " comes first";
    } else if (auto backend = options_.new_cpu_backend(name); !backend.ok()) {
      why_not = backend.error().message;
    } else if (const Result<> tested = SelfTest(**backend); !tested.ok()) {
      why_not = tested.error().message;
      severity = Severity::kError;
    } else {
      cpu_ = *std::move(backend);
      continue;
    }
    if (options_.backend == "auto") {
      options_.log(severity, std::string(name) + ": not used: " + why_not);
    }
  }
  return cpu_ != nullptr ? absl::OkStatus() : CannotRun(options_.backend, why_not);
}

absl::Status Engine::StartGpus() {
  gpus_ = std::make_unique<GpuFleet>(GpuContext{options_, *queue_, buffers_, *cpu_, *cpu_keys_,
                                                [this](size_t items) { Grow(items); }});
  gpus_deferred_ =
      options_.gpus_after.count() > 0 && options_.backend == "auto" && options_.gpus.empty();
  const Result<> started = gpus_deferred_ ? Result<>() : gpus_->Start();
  return started.ok() ? absl::OkStatus() : CannotRun("cuda", started.error().message);
}

absl::Status Engine::StartCpuWorkers() {
  const size_t threads = queue_->cpu_workers().count;
  for (size_t i = 0; i <= threads; ++i) {
    auto worker = cpu_->NewWorker();
    if (!worker.ok()) return CannotRun(std::string(cpu_->name()), worker.error().message);
    auto runner = std::make_unique<Runner>(*cpu_workers_.emplace_back(*std::move(worker)),
                                           *cpu_keys_, options_.verify_after_sign.value_or(false));
    if (guest_runner_ == nullptr) {
      guest_runner_ = std::move(runner);
      continue;
    }
    cpu_threads_.emplace_back([this, i, runner = std::move(runner)] {
      NameThisThread(absl::StrCat("cpu-worker", i));
      const std::atomic<bool> never = false;
      for (Batch batch; !(batch = queue_->Take(kCpuAppetite, never)).empty(); batch.clear()) {
        RunOnCpu(*runner, batch);
      }
    });
  }
  Grow(4 * kCpuAppetite.most * threads);
  options_.log(Severity::kInfo,
               absl::StrCat(std::string(cpu_->name()), ": in service with ", threads, " threads"));
  return absl::OkStatus();
}

void Engine::RunOnCpu(Runner& runner, const Batch& batch) {
  const bool timed =
      gpus_deferred_ && CountItems(batch) >= std::min(options_.gpu_min_batch, kCpuAppetite.most);
  const Clock::time_point start = timed ? Clock::now() : Clock::time_point();
  absl::Status status;
  if (const Result<> result = runner.Run(batch); !result.ok()) {
    if (result.error().wrong_result) ++cpu_wrong_results_;
    status = absl::InternalError(std::string(cpu_->name()) + ": " + result.error().message);
    options_.log(Severity::kError, std::string(status.message()));
  }
  if (timed && Clock::duration(cpu_time_ += (Clock::now() - start).count()) >=
                   options_.gpus_after * queue_->cpu_workers().count) {
    gpus_deferred_ = false;
    gpus_->StartInBackground();
  }
  options_.on_batch(cpu_->name(), CountItems(batch));
  queue_->Finish(batch, status, cpu_->name());
}

// One caller may hold nearly half of the queue, which must keep all workers busy.
void Engine::Grow(size_t saturating_items) {
  constexpr size_t kLeastItems = 65536;
  constexpr size_t kBytesPerItem = 4096;
  const std::lock_guard lock(growing_);
  const size_t items = std::max(kLeastItems, 6 * (saturating_items_ += saturating_items));
  QueueLimits limits = options_.queue;
  if (limits.items == 0) limits.items = items;
  if (limits.bytes == 0) limits.bytes = items * kBytesPerItem;
  queue_->SetLimits(limits);
}

absl::Status Engine::Submit(Request request, Done done, const Terms& terms) {
  Submission one = {std::move(request), std::move(done), terms};
  Submit({&one, 1});
  return one.taken;
}

void Engine::Submit(std::span<Submission> group) {
  if (const Batch own = queue_->Push(group); !own.empty()) RunOnCpu(*guest_runner_, own);
}

absl::Status Engine::CheckRoom(const Terms& terms, QueueLimits size) {
  return queue_->CheckRoom(terms, size);
}

Outcome Engine::Run(Request request) {
  const auto promise = std::make_shared<std::promise<Outcome>>();
  std::future<Outcome> outcome = promise->get_future();
  const absl::Status status =
      Submit(std::move(request), [promise](const Outcome& done) { promise->set_value(done); });
  return status.ok() ? outcome.get() : Outcome{status};
}

std::vector<BackendStatus> Engine::backends() const {
  std::vector<BackendStatus> all;
  if (gpus_ != nullptr) all = gpus_->statuses();
  if (!cpu_threads_.empty()) {
    all.push_back({.backend = std::string(cpu_->name()),
                   .device = "cpu",
                   .in_service = true,
                   .wrong_results = cpu_wrong_results_,
                   .key_cache_hits = cpu_key_counts_.hits,
                   .key_cache_misses = cpu_key_counts_.misses,
                   .key_cache_evictions = cpu_key_counts_.evictions});
  }
  return all;
}

QueueLimits Engine::unanswered() const { return queue_->unanswered(); }
QueueLimits Engine::queue_limits() const { return queue_->limits(); }
bool Engine::lacks_gpu_driver() const { return gpus_ != nullptr && gpus_->lacks_driver(); }
size_t Engine::idle_gpu_streams() const { return queue_->idle_gpu_streams(); }

}  // namespace sigmill
