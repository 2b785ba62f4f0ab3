#include "host/engine.h"

#include <algorithm>
#include <future>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "host/cpu/service.h"
#include "host/gpu/fleet.h"

namespace sigmill {
namespace {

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
      scheduler_(std::make_unique<Scheduler>(CpuService::WorkersFor(options_), buffers_)) {}

Engine::~Engine() { scheduler_->Close(); }

absl::StatusOr<std::unique_ptr<Engine>> Engine::Start(EngineOptions options) {
  std::unique_ptr<Engine> engine(new Engine(std::move(options)));
  const std::string& backend = engine->options_.backend;
  if (backend != "auto" && backend != "cuda" && !engine->options_.gpus.empty()) {
    return absl::InvalidArgumentError("GPUs are named, but back end " + backend + " uses none");
  }
  // A GPU needs a CPU back end too, for its self-test and its samples.
  auto cpu = CpuService::ChooseBackend(engine->options_);
  if (!cpu.ok()) return CannotRun(backend, cpu.error().message);
  engine->cpu_ =
      std::make_unique<CpuService>(*std::move(cpu), engine->options_, *engine->scheduler_);
  if (backend == "auto" || backend == "cuda") SIGMILL_RETURN_IF_ERROR(engine->StartGpus());
  if (backend == "cuda") return engine;
  Result<size_t> items = engine->cpu_->Start();
  if (!items.ok())
    return CannotRun(std::string(engine->cpu_->backend().name()), items.error().message);
  engine->Grow(*items);
  return engine;
}

absl::Status Engine::StartGpus() {
  gpus_ =
      std::make_unique<GpuFleet>(GpuContext{options_, *scheduler_, buffers_, cpu_->backend(),
                                            cpu_->keys(), [this](size_t items) { Grow(items); }});
  if (options_.gpus_after.count() > 0 && options_.backend == "auto" && options_.gpus.empty()) {
    cpu_->WhenGpusWouldPay([this] { gpus_->StartInBackground(); });
    return absl::OkStatus();
  }
  const Result<> started = gpus_->Start();
  return started.ok() ? absl::OkStatus() : CannotRun("cuda", started.error().message);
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
  scheduler_->SetLimits(limits);
}

absl::Status Engine::Submit(Request request, Done done, const Scheduling& scheduling) {
  Submission one = {std::move(request), std::move(done), scheduling};
  Submit({&one, 1});
  return one.submit_status;
}

void Engine::Submit(std::span<Submission> group) {
  if (const Batch own = scheduler_->Push(group); !own.empty()) cpu_->RunInline(own);
}

absl::Status Engine::CheckRoom(const Scheduling& scheduling, QueueLimits size) {
  return scheduler_->CheckRoom(scheduling, size);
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
  if (cpu_->started()) all.push_back(cpu_->status());
  return all;
}

QueueLimits Engine::unanswered() const { return scheduler_->unanswered(); }
QueueLimits Engine::queue_limits() const { return scheduler_->limits(); }
bool Engine::lacks_gpu_driver() const { return gpus_ != nullptr && gpus_->lacks_driver(); }
size_t Engine::idle_gpu_streams() const { return scheduler_->idle_gpu_streams(); }

}  // namespace sigmill
