#include "host/engine.h"

#include <sched.h>

#include <algorithm>
#include <future>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "host/gpu_service.h"
#include "host/key_cache.h"
#include "host/runner.h"
#include "host/self_test.h"
#include "host/work_queue.h"

namespace sigmill {
namespace {

// The end of a batch wastes about one signature's work on speculation, and a new request waits for
// one batch. Bulk work alone can have 64; at 16, a single call waits for about 2 ms.
constexpr Appetite kCpuAppetite = {
    .gpu = false, .least = 2, .most = 64, .most_beside_prompt = 16, .most_slices = 64};

int UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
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

Result<std::vector<int>> GpusToUse(const EngineOptions& options) {
  Result<int> count = cuda::CountDevices();
  SIGMILL_TRY(count);
  std::vector<int> ordinals = options.gpus;
  if (ordinals.empty()) {
    ordinals.resize(*count);
    std::iota(ordinals.begin(), ordinals.end(), 0);
  }
  std::ranges::sort(ordinals);
  ordinals.erase(std::unique(ordinals.begin(), ordinals.end()), ordinals.end());
  return ordinals;
}

Engine::Engine(EngineOptions options)
    : options_(std::move(options)),
      queue_(std::make_unique<WorkQueue>(options_.backend != "cuda")),
      cpu_keys_(std::make_unique<KeyCache>(options_.cpu_cached_keys, cpu_key_counts_)) {
  if (options_.threads <= 0) options_.threads = UsableCores();
}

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
  engine->BoundQueue();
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
  // What was asked for by name must work.
  const bool required = options_.backend == "cuda" || !options_.gpus.empty();
  Result<std::vector<int>> ordinals = GpusToUse(options_);
  if (!ordinals.ok()) {
    if (required) return CannotRun("cuda", ordinals.error().message);
    options_.log(Severity::kInfo, "cuda: not used: " + ordinals.error().message);
    return absl::OkStatus();
  }

  // Until a device has been timed, only what no CPU would be quick with goes to one.
  constexpr size_t kUnmeasuredMinBatch = 1024;
  std::optional<size_t> min_batch = options_.backend == "cuda" ? 1 : options_.gpu_min_batch;
  std::string last_error;
  for (const int ordinal : *ordinals) {
    GpuService& gpu = *gpus_.emplace_back(
        std::make_unique<GpuService>(ordinal, options_, *queue_, *cpu_, *cpu_keys_));
    auto opened = gpu.Open(min_batch ? std::nullopt : std::optional(options_.threads));
    if (opened.ok()) {
      if (!min_batch) min_batch = *opened;
      saturating_items_ += gpu.saturating_items();
    } else {
      last_error = absl::StrCat("GPU ", ordinal, ": ", opened.error().message);
      if (!options_.gpus.empty()) return CannotRun("cuda", last_error);
    }
    gpu.Start(opened);
  }
  if (required && saturating_items_ == 0) return CannotRun("cuda", last_error);

  queue_->SetGpuMinBatch(min_batch.value_or(kUnmeasuredMinBatch));
  if (options_.backend == "auto" && min_batch) {
    options_.log(Severity::kInfo, absl::StrCat("cuda: takes batches of ", *min_batch, " or more"));
  }
  return absl::OkStatus();
}

absl::Status Engine::StartCpuWorkers() {
  const auto verify =
      options_.verify_after_sign == true ? VerifyAfterSign::kAlways : VerifyAfterSign::kNever;
  for (int i = 0; i <= options_.threads; ++i) {
    auto worker = cpu_->NewWorker();
    if (!worker.ok()) return CannotRun(std::string(cpu_->name()), worker.error().message);
    auto runner =
        std::make_unique<Runner>(*std::move(worker), *cpu_keys_, verify, cpu_wrong_results_);
    if (guest_runner_ == nullptr) {
      guest_runner_ = std::move(runner);
      continue;
    }
    cpu_threads_.emplace_back([this, runner = std::move(runner)] {
      const std::atomic<bool> never = false;
      for (Batch batch; !(batch = queue_->Take(kCpuAppetite, never)).empty(); batch.clear()) {
        RunOnCpu(*runner, batch);
      }
    });
  }
  saturating_items_ += 4 * kCpuAppetite.most * options_.threads;
  options_.log(Severity::kInfo, absl::StrCat(std::string(cpu_->name()), ": in service with ",
                                             options_.threads, " threads"));
  return absl::OkStatus();
}

void Engine::RunOnCpu(Runner& runner, const Batch& batch) {
  absl::Status status;
  if (const Result<> result = runner.Run(batch); !result.ok()) {
    status = absl::InternalError(std::string(cpu_->name()) + ": " + result.error().message);
    options_.log(Severity::kError, std::string(status.message()));
  }
  options_.on_batch(cpu_->name(), CountItems(batch));
  queue_->Finish(batch, status, cpu_->name());
}

// One caller may hold nearly half of the queue, which must keep all workers busy.
void Engine::BoundQueue() {
  constexpr size_t kLeastItems = 65536;
  constexpr size_t kBytesPerItem = 4096;
  const size_t items = std::max(kLeastItems, 6 * saturating_items_);
  QueueLimits& limits = options_.queue;
  if (limits.items == 0) limits.items = items;
  if (limits.bytes == 0) limits.bytes = items * kBytesPerItem;
  queue_->SetLimits(limits);
}

absl::Status Engine::Submit(Request request, Done done, const Terms& terms) {
  SIGMILL_ASSIGN_OR_RETURN(const Batch own,
                           queue_->Push(std::move(request), std::move(done), terms));
  if (!own.empty()) RunOnCpu(*guest_runner_, own);
  return absl::OkStatus();
}

absl::Status Engine::CheckRoom(uint64_t caller, QueueLimits size) {
  return queue_->CheckRoom(caller, size);
}

Outcome Engine::Run(Request request) {
  const auto promise = std::make_shared<std::promise<Outcome>>();
  std::future<Outcome> outcome = promise->get_future();
  const absl::Status status =
      Submit(std::move(request), [promise](const Outcome& done) { promise->set_value(done); });
  return status.ok() ? outcome.get() : Outcome{status};
}

void Engine::ForgetKeys() {
  cpu_keys_->ForgetSigningKeys();
  for (const auto& gpu : gpus_) gpu->ForgetKeys();
}

std::vector<BackendStatus> Engine::backends() const {
  std::vector<BackendStatus> all;
  for (const auto& gpu : gpus_) all.push_back(gpu->status());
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
size_t Engine::idle_gpu_streams() const { return queue_->idle_gpu_streams(); }

}  // namespace sigmill
