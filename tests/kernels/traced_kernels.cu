#include "kernels/pipeline.cu"  // NOLINT(bugprone-suspicious-include)
#include "tests/kernels/traced_kernels.h"

namespace sigmill::kernels {
namespace {

template <bool Branch>
__global__ void LeakySign(Chunk chunk) {
  const uint32_t secret = chunk.seeds[0].rho_2[Lane() % 8] >> Lane() & 1;
  if constexpr (Branch) {
    if (secret != 0) __asm__ volatile("nop");
  } else {
    __asm__ volatile("" : : "r"(chunk.seeds[0].mu[secret]));
  }
  Sign<MlDsa44>(chunk);
}

template <bool Branch>
Pipeline WithLeak(Algorithm algorithm) {
  Pipeline pipeline = PipelineFor(algorithm);
  if (algorithm == Algorithm::kMlDsa44) pipeline.sign.entry = LeakySign<Branch>;
  return pipeline;
}

}  // namespace

Pipeline TracedPipeline(Algorithm algorithm) { return PipelineFor(algorithm); }
Pipeline TracedPipelineWithBranch(Algorithm algorithm) { return WithLeak<true>(algorithm); }
Pipeline TracedPipelineWithAddress(Algorithm algorithm) { return WithLeak<false>(algorithm); }

}  // namespace sigmill::kernels
