#include "bench/gpu/rig.h"

#include <cstdio>

#include "tests/known_answers/suite.h"

namespace sigmill::bench {
namespace {

using known_answers::Must;
using known_answers::Require;

constexpr char kUsage[] = R"(usage: sigmill-rig COMMAND [NAME=VALUE...]
  info
  answers [GPU...] BACKEND PART...   the known-answer suite; with no part, it lists them
  compare [GPU...] alg= count=       signs with the same rnd on a GPU and the CPU, and compares
  profile [GPU...] alg=              one full chunk, signed and verified, for a profiler
  throughput [GPU...]                the engine, from host memory to host memory
      backend= alg= threads= count= seconds= batch= in-flight=
      operation=sign|verify  deterministic=0|1  verify-after-sign=0|1  pinned=0|1
GPU settings: gpu= streams= slots= keys=, and for a block: warps= block-messages= attempts= shared-bytes=
)";

void Info() {
  Result<int> count = cuda::CountDevices();
  if (!count.ok()) std::printf("no GPU: %s\n", count.error().message.c_str());
  for (int ordinal = 0; count.ok() && ordinal < *count; ++ordinal) {
    const auto gpu = Must(cuda::OpenDevice(ordinal));
    const cuda::Options& o = gpu->options();
    std::printf("GPU %d: %s; streams=%u slots=%u\n", ordinal, gpu->description().c_str(), o.streams,
                o.slots);
  }
  for (const std::string_view name : kCpuBackendNames) {
    if (NewCpuBackend(name).ok()) std::printf("CPU: %s\n", std::string(name).c_str());
  }
}

int Answers(Settings& settings, const std::vector<std::string>& arguments) {
  const cuda::Options options = CudaOptions(settings);
  const auto ordinal = static_cast<int>(settings.Number("gpu", 0));
  settings.ExpectAllUsed();
  return known_answers::Main(arguments, [&]() -> Result<std::unique_ptr<Backend>> {
    auto gpu = cuda::OpenDevice(ordinal, options);
    SIGMILL_TRY(gpu);
    std::printf("device: %s\n", (*gpu)->description().c_str());
    return *std::move(gpu);
  });
}

}  // namespace

cuda::Options CudaOptions(Settings& settings) {
  cuda::Options options = {.streams = settings.Number("streams", 0),
                           .slots = settings.Number("slots", 0),
                           .keys = settings.Number("keys", 0),
                           .block_warps = settings.Number("warps", 0),
                           .block_messages = settings.Number("block-messages", 0),
                           .block_attempts = settings.Number("attempts", kernels::kWarp),
                           .block_shared_bytes = settings.Number("shared-bytes", 0)};
  Require(options.block_warps <= kernels::kMaxWarps, "a block has at most 8 warps");
  Require(options.block_attempts - 1 < kernels::kWarp, "a block makes from 1 to 32 attempts");
  return options;
}

int Rig(std::vector<std::string> arguments) try {
  const std::string command = arguments.empty() ? "" : arguments[0];
  if (!arguments.empty()) arguments.erase(arguments.begin());
  Settings settings(arguments);
  if (command == "answers") return Answers(settings, arguments);
  if (command == "info" && arguments.empty()) {
    Info();
  } else if (command == "compare" && arguments.empty()) {
    Compare(settings);
  } else if (command == "profile" && arguments.empty()) {
    Profile(settings);
  } else if (command == "throughput" && arguments.empty()) {
    Throughput(settings);
  } else {
    std::fputs(kUsage, stderr);
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::printf("FAILED: %s\n", error.what());
  return 1;
}

}  // namespace sigmill::bench
