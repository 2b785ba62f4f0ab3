// The product's kernels once more, compiled so that the simulator also sees each basic block.
#pragma once

#include "kernels/pipeline.h"

namespace sigmill::kernels {

Pipeline TracedPipeline(Algorithm algorithm);

// The same with a planted leak at the start of ML-DSA-44's signing: a branch on a bit of rho'', or
// a load whose address has one.
Pipeline TracedPipelineWithBranch(Algorithm algorithm);
Pipeline TracedPipelineWithAddress(Algorithm algorithm);

}  // namespace sigmill::kernels
