#include "host/engine.h"

#include <sched.h>

#include <algorithm>
#include <future>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "host/gpu_service.h"
#include "host/key_cache.h"
#include "host/runner.h"
#include "host/self_test.h"
#include "host/work_queue.h"

namespace sigmill {
namespace {

// The end of a batch wastes about one signature's work on speculation, and a new request waits for
// at most one batch. At 64 both are small.
constexpr Appetite kCpuAppetite = {.gpu = false, .least = 2, .most = 64, .most_slices = 64};

int UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

absl::Status CannotRun(const std::string& backend, const std::string& why) {
  return absl::FailedPreconditionError(absl::StrCat("back end ", backend, " cannot run: ", why));
}

}  // namespace

Engine::Engine(EngineOptions options)
    : options_(std::move(options)),
      queue_(std::make_unique<WorkQueue>(options_.queue, options_.backend != "cuda")),
      cpu_keys_(std::make_unique<KeyCache>(options_.cpu_cached_keys)) {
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
    if (options_.backend == "auto")
      options_.log(severity, std::string(name) + ": not used: " + why_not);
  }
  return cpu_ != nullptr ? absl::OkStatus() : CannotRun(options_.backend, why_not);
}

absl::Status Engine::StartGpus() {
  // What was asked for by name must work.
  const bool required = options_.backend == "cuda" || !options_.gpus.empty();
  std::vector<int> ordinals = options_.gpus;
  if (ordinals.empty()) {
    Result<int> count = cuda::CountDevices();
    if (!count.ok()) {
      if (required) return CannotRun("cuda", count.error().message);
      options_.log(Severity::kInfo, "cuda: not used: " + count.error().message);
      return absl::OkStatus();
    }
    ordinals.resize(*count);
    std::iota(ordinals.begin(), ordinals.end(), 0);
  }
  std::ranges::sort(ordinals);
  ordinals.erase(std::unique(ordinals.begin(), ordinals.end()), ordinals.end());

  // Until a device has been timed, only what no CPU would be quick with goes to one.
  constexpr size_t kUnmeasuredMinBatch = 1024;
  std::optional<size_t> min_batch = options_.backend == "cuda" ? 1 : options_.gpu_min_batch;
  std::string last_error;
  for (const int ordinal : ordinals) {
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
  for (int i = 0; i < options_.threads; ++i) {
    auto worker = cpu_->NewWorker();
    if (!worker.ok()) return CannotRun(std::string(cpu_->name()), worker.error().message);
    auto runner =
        std::make_unique<Runner>(*std::move(worker), *cpu_keys_, verify, cpu_wrong_results_);
    cpu_threads_.emplace_back([this, runner = std::move(runner)] {
      const std::atomic<bool> never = false;
      for (Batch batch; !(batch = queue_->Take(kCpuAppetite, never)).empty(); batch.clear()) {
        absl::Status status;
        if (const Result<> result = runner->Run(batch); !result.ok()) {
          status = absl::InternalError(std::string(cpu_->name()) + ": " + result.error().message);
          options_.log(Severity::kError, std::string(status.message()));
        }
        queue_->Finish(batch, status, cpu_->name());
      }
    });
  }
  saturating_items_ += 4 * kCpuAppetite.most * options_.threads;
  options_.log(Severity::kInfo, absl::StrCat(std::string(cpu_->name()), ": in service with ",
                                             options_.threads, " threads"));
  return absl::OkStatus();
}

absl::Status Engine::Submit(Request request, Done done) {
  return queue_->Push(std::move(request), std::move(done));
}

Outcome Engine::Run(Request request) {
  const auto promise = std::make_shared<std::promise<Outcome>>();
  std::future<Outcome> outcome = promise->get_future();
  const absl::Status status =
      Submit(std::move(request), [promise](const Outcome& done) { promise->set_value(done); });
  return status.ok() ? outcome.get() : Outcome{status, {}};
}

std::vector<BackendStatus> Engine::backends() const {
  std::vector<BackendStatus> all;
  for (const auto& gpu : gpus_) all.push_back(gpu->status());
  if (!cpu_threads_.empty()) {
    all.push_back({.backend = std::string(cpu_->name()),
                   .device = "cpu",
                   .in_service = true,
                   .wrong_results = cpu_wrong_results_});
  }
  return all;
}

size_t Engine::unanswered_items() const { return queue_->unanswered_items(); }
size_t Engine::idle_gpu_streams() const { return queue_->idle_gpu_streams(); }

}  // namespace sigmill
