#include "host/gpu/fleet.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "base/thread_name.h"

namespace sigmill {

Result<std::vector<int>> GpusToUse(const EngineOptions& options) {
  Result<int> count = cuda::CountDevices(options.cuda, options.await_gpus);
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

GpuFleet::~GpuFleet() {
  backoff_.Stop();
  if (waiter_.joinable()) waiter_.join();
}

Result<> GpuFleet::Start() {
  const EngineOptions& options = context_.options;
  const bool required = options.backend == cuda::kName || !options.gpus.empty();
  Result<std::vector<int>> ordinals = GpusToUse(options);
  if (ordinals.ok()) {
    const Result<> started = StartEach(*ordinals);
    return required ? started : Result<>();
  }
  if (required) return ordinals.error();
  options.log(Severity::kInfo, "cuda: not used: " + ordinals.error().message);
  if (!options.await_gpus) return {};
  NoteAbsence(ordinals.error());
  if (!ordinals.error().needs_restart) waiter_ = std::thread(&GpuFleet::AwaitDriver, this);
  return {};
}

void GpuFleet::StartInBackground() {
  std::call_once(begun_, [this] {
    waiter_ = std::thread([this] {
      NameThisThread("gpu-start");
      Result<std::vector<int>> ordinals = GpusToUse(context_.options);
      if (ordinals.ok()) std::ignore = StartEach(*ordinals);  // each reports its own failure
    });
  });
}

// Each GPU that is named must work, and otherwise one of them.
Result<> GpuFleet::StartEach(const std::vector<int>& ordinals) {
  bool any = false;
  Result<> last;
  for (const int ordinal : ordinals) {
    if (backoff_.stopped()) break;
    std::list<GpuService> next;
    const Result<> started = next.emplace_back(ordinal, ordinals.size(), context_).Start();
    {
      const std::lock_guard lock(mutex_);
      gpus_.splice(gpus_.end(), next);
    }
    any = any || started.ok();
    if (started.ok()) continue;
    last = Error{absl::StrCat("GPU ", ordinal, ": ", started.error().message)};
    if (!context_.options.gpus.empty()) return last;
  }
  return any ? Result<>() : last;
}

// It warns once, and again if the hope for a driver ends.
void GpuFleet::NoteAbsence(const Error& why) {
  if (!cuda::GpuIsExpected() || (lacks_driver_.exchange(true) && !why.needs_restart)) return;
  context_.options.log(
      Severity::kWarning,
      absl::StrCat("cuda: this machine seems to have a GPU, but ", why.message,
                   why.needs_restart ? ". Restart Sigmill to use it"
                                     : ". Sigmill signs on the CPU, and goes on looking for it"));
}

void GpuFleet::AwaitDriver() {
  NameThisThread("gpu-start");
  while (backoff_.Pause()) {
    Result<std::vector<int>> ordinals = GpusToUse(context_.options);
    if (ordinals.ok()) {
      std::ignore = StartEach(*ordinals);  // each reports its own failure, and tries again
      lacks_driver_ = false;
      return;
    }
    NoteAbsence(ordinals.error());
    if (ordinals.error().needs_restart) return;
  }
}

std::vector<BackendStatus> GpuFleet::statuses() const {
  const std::lock_guard lock(mutex_);
  std::vector<BackendStatus> all;
  for (const GpuService& gpu : gpus_) all.push_back(gpu.status());
  return all;
}

}  // namespace sigmill
