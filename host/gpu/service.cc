#include "host/gpu/service.h"

#include "absl/strings/str_cat.h"
#include "base/thread_name.h"
#include "host/self_test.h"
#include "host/worker/runner.h"

namespace sigmill {
namespace {

// The fewest places for keys: of each kind, a stream holds one, and prepares one.
constexpr size_t kKeysPerStream = 4;

// About what a signature takes, and so what an empty slot counts as.
constexpr uint64_t kMeanAttempts = 5;

}  // namespace

GpuService::GpuService(int ordinal, size_t gpus, const GpuContext& context)
    : ordinal_(ordinal),
      gpus_(gpus),
      context_(context),
      backoff_(context.options.gpu_retry_delay) {}

GpuService::~GpuService() {
  backoff_.Stop();
  if (supervisor_.joinable()) supervisor_.join();
}

Result<> GpuService::Start() {
  Result<> entered = EnterService();
  if (!entered.ok()) Fail(entered.error());
  supervisor_ = std::thread(&GpuService::Supervise, this);
  return entered;
}

Result<> GpuService::Open() {
  session_.reset();  // its memory first
  session_ = std::make_unique<Session>();
  cuda::Options options = context_.options.cuda;
  options.on_failed_wipe = [this](const Error& error) { Fail(error); };
  auto opened = cuda::OpenDevice(ordinal_, options);
  SIGMILL_TRY(opened);
  cuda::Gpu& gpu = *(session_->gpu = *std::move(opened));
  if (!has_bus_id_) bus_id_ = gpu.bus_id();
  has_bus_id_ = true;

  // Each stream may be preparing one key beyond each cache, and holds at most its share of it. So
  // there is always a key to evict, and a place for a new one.
  const size_t streams = gpu.options().streams;
  if (gpu.options().keys < kKeysPerStream * streams)
    return Error{"it needs room for four keys a stream", true};
  const size_t cached = gpu.options().keys / 2 - streams;
  session_->keys = std::make_unique<KeyCache>(cached, key_counts_);
  session_->keys_for_each = cached / streams;

  auto workers = OpenTestedStreams(gpu, context_.cpu);
  SIGMILL_TRY(workers);
  session_->workers = *std::move(workers);
  session_->quarantined.resize(streams);
  const size_t largest = SignatureBytes(Algorithm::kMlDsa87);
  Result<Bytes> pinned = context_.buffers.Pin(gpu, gpus_ * streams * gpu.options().slots * largest);
  SIGMILL_TRY(pinned);
  for (const auto& worker : session_->workers) {
    worker->UseDirectly(*pinned);
    worker->TakeCounts();  // the self-test's
    auto sampler = context_.cpu.NewWorker();
    SIGMILL_TRY(sampler);
    session_->samplers.push_back(*std::move(sampler));
  }
  return {};
}

Result<> GpuService::EnterService() {
  SIGMILL_TRY(Open());
  const cuda::Gpu& gpu = *session_->gpu;
  const size_t streams = gpu.options().streams;
  if (!share_) {
    share_ = {streams, streams * gpu.options().slots, context_.options.gpu_min_batch};
    context_.grow(share_->slots * 3 / 2);  // so that a stream that ends finds a full chunk waiting
  }
  context_.scheduler.GpuJoined(*share_);
  out_of_service_ = false;
  Log(Severity::kInfo, absl::StrCat("is in service with ", streams, " streams of ",
                                    gpu.options().slots, " slots: ", gpu.description()));
  return {};
}

void GpuService::Supervise() {
  NameThisThread(absl::StrCat("gpu", ordinal_, "-watch"));
  while (true) {
    if (!out_of_service_) {
      std::vector<std::jthread> streams(session_->workers.size());
      for (size_t i = 0; i < streams.size(); ++i) streams[i] = std::jthread([this, i] { Feed(i); });
    }
    if (!out_of_service_) return;  // the streams ended because the queue has closed

    // The session's buffers are kept until no stream can use them any more.
    do {
      if (needs_restart_ || !backoff_.Pause()) return;
    } while (session_->gpu != nullptr && !session_->gpu->Idle());

    if (const Result<> entered = EnterService(); !entered.ok()) Fail(entered.error());
  }
}

void GpuService::Feed(size_t stream) {
  NameThisThread(absl::StrCat("gpu", ordinal_, "-stream", stream));
  const size_t slots = session_->gpu->options().slots;
  const auto full_load = static_cast<double>(
      std::min<size_t>(session_->gpu->options().full_load, slots * session_->workers.size()));
  const BatchLimits batch_limits = {.gpu = true,
                                    .least = CeilDiv<size_t>(slots, 8),
                                    .most = slots,
                                    .most_beside_small = slots,
                                    .most_keys = session_->keys_for_each};
  cuda::GpuWorker& worker = *session_->workers[stream];
  SampleCheck sample(std::move(session_->samplers[stream]), context_.cpu_keys, sample_budget_);
  Runner runner(worker, *session_->keys, context_.options.verify_after_sign.value_or(true),
                &sample);
  for (Batch batch; !(batch = context_.scheduler.Take(batch_limits, out_of_service_)).empty();
       batch.clear()) {
    const double share = static_cast<double>(CountItems(batch)) / full_load;
    occupancy_.Add(share);
    if (const Result<> ran = runner.Run(batch); !ran.ok()) Fail(ran.error());
    occupancy_.Add(-share);
    if (out_of_service_) return GiveBack(stream, batch);
    const cuda::SigningCounts counts = worker.TakeCounts();
    chunks_ += counts.chunks;
    attempts_ += counts.attempts;
    signatures_ += counts.signatures;
    empty_slots_ += counts.chunks * slots - counts.signatures;
    context_.options.on_batch(cuda::kName, CountItems(batch));
    context_.scheduler.Finish(batch, absl::OkStatus(), cuda::kName);
  }
}

void GpuService::GiveBack(size_t stream, const Batch& batch) {
  for (const Slice& slice : batch)
    session_->quarantined[stream].push_back(slice.job->outcome.signatures);
  failed_over_items_ += CountItems(batch);
  context_.scheduler.GiveBack(batch);
}

void GpuService::Fail(const Error& error) {
  if (error.needs_restart) needs_restart_ = true;
  if (error.wrong_result) ++wrong_results_;
  Log(Severity::kError,
      absl::StrCat("is out of service: ", error.message,
                   error.needs_restart ? ". Restart Sigmill to use it again"
                                       : ". It returns when it passes its self-test"));
  if (out_of_service_.exchange(true)) return;
  ++failures_;
  context_.scheduler.Wake();
  context_.scheduler.GpuLeft(*share_);
}

void GpuService::Log(Severity severity, const std::string& news) const {
  context_.options.log(severity, absl::StrCat("cuda: GPU ", ordinal_, " ", news));
}

BackendStatus GpuService::status() const {
  const uint64_t attempts = attempts_;
  const Occupancy::Seconds seconds = occupancy_.seconds();
  return {.backend = std::string(cuda::kName),
          .device = std::to_string(ordinal_),
          .in_service = !out_of_service_,
          .needs_restart = needs_restart_,
          .failures = failures_,
          .failed_over_items = failed_over_items_,
          .wrong_results = wrong_results_,
          .chunks = chunks_,
          .attempts = attempts,
          .slots = attempts + kMeanAttempts * empty_slots_,
          .signatures = signatures_,
          .key_cache_hits = key_counts_.hits,
          .key_cache_misses = key_counts_.misses,
          .key_cache_evictions = key_counts_.evictions,
          .busy_seconds = seconds.busy,
          .working_seconds = seconds.working,
          .bus_id = has_bus_id_ ? bus_id_ : ""};
}

}  // namespace sigmill
