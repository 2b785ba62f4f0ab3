#include "tests/known_answers/suite.h"

#include <cstdio>
#include <filesystem>

#include "cpu_fallback/cpu_backends.h"
#include "tests/known_answers/arithmetic.h"

namespace sigmill::known_answers {
namespace {

constexpr char kUsage[] = R"(usage: BACKEND PART...
  vectors=FILE    the public vectors, as convert_vectors.py writes them
  accumulated=N   the digest over 100 or 10000 keys
  batches=N       mixed batches of 0, 1, 31, 33 and 1000 items, as far as N
  edges           the cases that the public vectors lack
  arithmetic      a vector back end's building blocks, at their bounds
  ifma            the rival reduction that needs AVX-512 IFMA
BACKEND may be `best`, for the first CPU back end that can run.
)";
constexpr int kSkipped = 77;

Result<std::unique_ptr<CpuBackend>> OpenCpu(const std::string& name) {
  if (name == "best" || name == "cuda") return NewBestCpuBackend();
  return NewCpuBackend(name);
}

size_t RunPart(const Subject& subject, const std::string& part, const std::string& value) {
  if (part == "vectors") return CheckPublicVectors(subject, value);
  if (part == "accumulated") return CheckAccumulated(subject, std::stoi(value));
  if (part == "batches") return CheckBatches(subject, std::stoul(value));
  if (part == "edges") return CheckEdgeCases(subject);
  if (part == "arithmetic") return CheckArithmetic(subject.generator.name());
#ifdef __x86_64__
  if (part == "ifma") {
    Require(__builtin_cpu_supports("avx512ifma"), "this processor lacks IFMA");
    Require(avx512::TailoredWithIfmaIsCorrect(), "wrong product");
    return 1;
  }
#endif
  throw std::invalid_argument("there is no such part");
}

int Skip(const std::string& why) {
  std::printf("skipped: %s\n", why.c_str());
  return kSkipped;
}

}  // namespace

int Main(std::span<const std::string> arguments,
         const std::function<Result<std::unique_ptr<Backend>>()>& open_gpu) {
  if (arguments.size() < 2 || (arguments[0] == "cuda" && !open_gpu)) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  auto cpu = OpenCpu(arguments[0]);
  if (!cpu.ok()) return Skip(arguments[0] + ": " + cpu.error().message);
  auto gpu = arguments[0] == "cuda" ? open_gpu() : Result<std::unique_ptr<Backend>>();
  if (!gpu.ok()) return Skip("cuda: " + gpu.error().message);
  Backend& backend = *gpu != nullptr ? **gpu : **cpu;
  const std::string name(backend.name());
  std::printf("back end: %s\n", name.c_str());

  int failed = 0;
  for (const std::string& argument : arguments.subspan(1)) {
    const std::string part = argument.substr(0, argument.find('='));
    const std::string value = argument.substr(std::min(part.size() + 1, argument.size()));
    if (part == "vectors" && !std::filesystem::exists(value)) {
      return failed != 0 ? 1 : Skip("the public vectors are absent; set SIGMILL_VECTORS");
    }
    try {
      Require(arguments[0] == "best" || arguments[0] == name, "another back end was opened");
      const auto worker = Must(backend.NewWorker());
      const size_t cases = RunPart({*worker, **cpu}, part, value);
      Require(cases > 0, "nothing was checked");
      std::printf("%s %s: %zu cases passed\n", name.c_str(), part.c_str(), cases);
    } catch (const std::exception& error) {
      std::printf("%s %s: FAILED: %s\n", name.c_str(), part.c_str(), error.what());
      ++failed;
    }
    std::fflush(stdout);
  }
  if (failed == 0) std::printf("%s: all parts passed\n", name.c_str());
  return failed == 0 ? 0 : 1;
}

}  // namespace sigmill::known_answers
