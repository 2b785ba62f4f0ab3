// Known-answer tests that a back end passes before it takes any work.
#pragma once

#include "mldsa/backend.h"

namespace sigmill {

// Signs and verifies a small mixed batch under each parameter set, with keys from `generator`, and
// compares a digest of the keys and signatures with the known one.
Result<> SelfTest(Worker& worker, const CpuBackend& generator);

// The same, for all that a CPU back end does.
Result<> SelfTest(CpuBackend& backend);

}  // namespace sigmill
