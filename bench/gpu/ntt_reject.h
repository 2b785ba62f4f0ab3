#pragma once

#include "kernels/pipeline.h"

namespace sigmill::kernels {

// The product's pipeline, but with c * s1 and c * s2 by the NTT: the rival of DPSTPM.
Pipeline PipelineWithNttReject(Algorithm algorithm);

}  // namespace sigmill::kernels
