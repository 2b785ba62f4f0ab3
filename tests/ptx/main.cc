// The known-answer suite on the product's host code, with nvcc's PTX in the place of each kernel.
#include <cctype>

#include "host/cuda/gpu.h"
#include "tests/known_answers/suite.h"
#include "tests/ptx/instructions.h"

namespace sigmill::ptx {
namespace {

template <class Arguments>
void Replace(kernels::Kernel<Arguments>& kernel, Algorithm algorithm) {
  std::string name;
  for (const char letter : std::string_view(kernel.name)) {
    if (letter != '_') name += static_cast<char>(std::tolower(letter));
  }
  for (const Entry& entry : Entries()) {
    if (entry.name != name) continue;
    if (entry.algorithm != -1 && entry.algorithm != static_cast<int>(algorithm)) continue;
    kernel.entry = std::get<void (*)(Arguments)>(entry.function);
    return;
  }
  throw std::runtime_error("the PTX has no " + name);
}

kernels::Pipeline TranslatedPipeline(Algorithm algorithm) {
  kernels::Pipeline pipeline = kernels::PipelineFor(algorithm);
  // Every member is named, so a new kernel cannot be left out.
  auto& [key_bytes, workspace_bytes, transcript_bytes, a, b, c, d, e, f, g] = pipeline;
  [&](auto&... kernel) { (Replace(kernel, algorithm), ...); }(a, b, c, d, e, f, g);
  return pipeline;
}

}  // namespace
}  // namespace sigmill::ptx

int main(int argc, char** argv) {
  using namespace sigmill;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return known_answers::Main(arguments, []() -> Result<std::unique_ptr<Backend>> {
    auto gpu = cuda::OpenDevice(0, {.pipeline = ptx::TranslatedPipeline});
    SIGMILL_TRY(gpu);
    return *std::move(gpu);
  });
}
