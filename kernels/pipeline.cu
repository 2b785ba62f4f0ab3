// The kernels' one translation unit.
#include "kernels/pipeline.h"

#include "kernels/crh.cuh"
#include "kernels/expand_a.cuh"
#include "kernels/pack.cuh"
#include "kernels/sign.cuh"
#include "kernels/verify.cuh"

namespace sigmill::kernels {

Pipeline PipelineFor(Algorithm algorithm) {
  return WithParams(algorithm, []<class P>(P) {
    return Pipeline{
        .key_bytes = sizeof(DeviceKey<P>),
        .workspace_bytes = sizeof(Workspace<P>),
        .transcript_bytes = sizeof(Transcript<P>),
        .expand_a = ExpandAKernel<P>(),
        .pack = PackKernel<P>(),
        .crh = CrhKernel(),
        .sign = SignKernel<P>(),
        .read_challenge = ReadChallengeKernel<P>(),
        .recover_w = RecoverWKernel<P>(),
        .compare_challenge = CompareChallengeKernel<P>(),
    };
  });
}

}  // namespace sigmill::kernels
