#include <ctime>
#include <future>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/retry.h"
#include "base/status.h"
#include "cli/commands/all.h"
#include "cli/files/output_file.h"
#include "cli/flags/engine.h"
#include "cli/flags/server.h"
#include "cli/load/driver.h"
#include "cli/load/engine_sender.h"
#include "cli/terminal/log.h"
#include "client/tls_diagnosis.h"

namespace sigmill::cli {
namespace {

// The other threads' processor time, which without a server is the engine's.
double OtherThreadsSeconds() {
  timespec process = {};
  timespec thread = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &process);
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &thread);
  return static_cast<double>(process.tv_sec - thread.tv_sec) +
         static_cast<double>(process.tv_nsec - thread.tv_nsec) / 1e9;
}

std::string Report(const LoadResults& results, size_t items, std::optional<double> engine_seconds,
                   bool json) {
  const Latencies& times = results.latencies;
  const uint64_t signatures = times.total() * items;
  const double rate = static_cast<double>(signatures) / results.time.count();
  const double engine_us =
      engine_seconds.value_or(0) * 1e6 / static_cast<double>(std::max<uint64_t>(signatures, 1));
  const std::string failures =
      absl::StrJoin(results.failures, ", ", [&](std::string* out, const auto& failure) {
        *out += json ? absl::StrFormat(R"("%s":%d)", failure.first, failure.second)
                     : absl::StrFormat("%d %s", failure.second, failure.first);
      });
  if (json) {
    return absl::StrFormat(
        R"({"calls":%d,"signatures":%d,"seconds":%.3f,"signatures_per_second":%.1f,)"
        R"("p50_ms":%.3f,"p99_ms":%.3f,"p999_ms":%.3f,"failed_calls":{%s}%s}%c)",
        times.total(), signatures, results.time.count(), rate, times.Milliseconds(0.5),
        times.Milliseconds(0.99), times.Milliseconds(0.999), failures,
        engine_seconds ? absl::StrFormat(R"(,"engine_cpu_us":%.2f)", engine_us) : "", '\n');
  }
  return absl::StrFormat(
      "throughput  %.0f signatures a second (%d in %d calls, %.2f s)\n"
      "latency     p50 %.3f ms, p99 %.3f ms, p99.9 %.3f ms\nfailed      %s\n%s",
      rate, signatures, times.total(), results.time.count(), times.Milliseconds(0.5),
      times.Milliseconds(0.99), times.Milliseconds(0.999), failures.empty() ? "none" : failures,
      engine_seconds ? absl::StrFormat("engine      %.1f us of CPU a signature\n", engine_us) : "");
}

class BenchCommand final : public Command {
 public:
  explicit BenchCommand(CLI::App& parent)
      : Command(
            parent, "bench", "Measure a server, or this machine's engine",
            {"sigmill bench --alg ML-DSA-44",
             "sigmill bench --server 127.0.0.1:50051 --key release --calls single --rate 1000"}) {
    CLI::Option* const server = server_.flag();
    server->needs(AddText(app_, "--key", key_.name, "NAME", "The server's key")->needs(server));
    AddKeyVersion(app_, key_.version)->needs(server);
    AddAlgorithm(app_, algorithm_, "Without a server [ML-DSA-65]")->excludes(server);
    AddEngineFlags(app_, engine_, server);
    AddChoice<Calls>(
        app_, "--calls", shape_.calls,
        {{"single", Calls::kSingle},
         {"batch", Calls::kBatch},
         {"stream", Calls::kStream},
         {"packed", Calls::kPacked},
         {"merged", Calls::kMerged},
         {"client", Calls::kClient}},
        "The method; merged is single calls through the client, and client is batches [batch]");
    const auto number = [&](const char* name, auto& value, auto least, auto most,
                            const char* help) {
      app_.add_option(name, value, help)->check(CLI::Range(least, most))->type_name("N");
    };
    number("--batch", shape_.items, 1, 1 << 17, "Items in a request [256]");
    number("--connections", shape_.connections, 1, 64, "To the server, which take turns [1]");
    number("--message-bytes", shape_.message_bytes, 0, 1 << 20, "In each message [32]");
    number("--concurrency", pace_.concurrency, 1, 100'000,
           "Requests in flight [8, or 64 single calls]");
    number("--rate", pace_.rate, 0.001, 1e9, "Offer this many signatures a second [a closed loop]");
    number("--seconds", pace_.seconds, 0.001, 86400.0, "How long [5]");
    app_.add_flag("--json", json_, "Report as one JSON object");
  }

  absl::StatusOr<Exit> Run() override {
    if (shape_.single()) {
      if (app_.count("--batch") > 0 && shape_.items != 1) {
        return absl::InvalidArgumentError("a single call has one item, so leave out --batch");
      }
      shape_.items = 1;
    }
    if (shape_.connections > 1 && (!server_.given() || shape_.through_client())) {
      return absl::InvalidArgumentError(
          "--connections needs --server, and the client chooses its own");
    }
    if (shape_.calls != Calls::kSingle && shape_.calls != Calls::kBatch && !server_.given()) {
      return absl::InvalidArgumentError("--calls " + app_["--calls"]->as<std::string>() +
                                        " needs --server");
    }
    if (shape_.through_client()) {
      if (pace_.concurrency > shape_.kMostMerged) {
        return absl::InvalidArgumentError(
            "each call of the client has a thread, so --concurrency is at most 1024");
      }
      if (pace_.rate && !pace_.concurrency) pace_.concurrency = shape_.kMostMerged;
    }
    if (shape_.items * shape_.message_bytes > (size_t{64} << 20)) {
      return absl::InvalidArgumentError("--batch times --message-bytes is over 64 MiB");
    }
    SIGMILL_ASSIGN_OR_RETURN(const std::unique_ptr<client::LoadSender> sender, OpenSender());

    // One request that is not counted connects, prepares the key, and shows a mistake at once.
    const auto trial = std::make_shared<std::promise<absl::Status>>();
    sender->Send([trial](const absl::Status& status) { trial->set_value(status); });
    const absl::Status tried = trial->get_future().get();
    if (absl::IsUnavailable(tried) && server_.given()) {
      SIGMILL_ASSIGN_OR_RETURN(const client::Options options, server_.Read());
      if (const auto why = client::DiagnoseTls(options)) {
        return At(options.address, absl::UnavailableError(*why));
      }
    }
    if (!(Hint(tried, kRetryAfterMs) >= 0)) SIGMILL_RETURN_IF_ERROR(tried);

    const double before = OtherThreadsSeconds();
    const LoadResults results = Drive(pace_, server_.timeout(), shape_, *sender);
    std::optional<double> engine_seconds;
    if (!server_.given()) engine_seconds = OtherThreadsSeconds() - before;
    SIGMILL_RETURN_IF_ERROR(Print(Report(results, shape_.items, engine_seconds, json_)));
    if (results.first_failure.ok()) return Exit::kOk;
    Say("the first failure: " + results.first_failure.ToString());
    return Exit::kItemFailed;
  }

 private:
  using Calls = client::LoadShape::Calls;

  absl::StatusOr<std::unique_ptr<client::LoadSender>> OpenSender() {
    if (server_.given()) {
      SIGMILL_ASSIGN_OR_RETURN(const client::Options options, server_.Read());
      return client::NewLoadSender(options, key_, shape_);
    }
    SIGMILL_ASSIGN_OR_RETURN(auto pair, keys::Generate(algorithm_.value_or(Algorithm::kMlDsa65)));
    engine_.log = SayIfAmiss;
    SIGMILL_ASSIGN_OR_RETURN(auto engine, Engine::Start(engine_));
    return std::make_unique<EngineSender>(std::move(engine), std::move(pair), shape_);
  }

  ServerFlags server_{app_};
  KeyName key_;
  std::optional<Algorithm> algorithm_;
  EngineOptions engine_;
  client::LoadShape shape_ = {.items = 256, .message_bytes = 32};
  LoadRate pace_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> NewBench(CLI::App& parent) {
  return std::make_unique<BenchCommand>(parent);
}

}  // namespace sigmill::cli
