// sign and verify with --manifest: one signature for a whole tree.
#pragma once

#include "cli/batch/sign_run.h"
#include "cli/batch/verify_run.h"

namespace sigmill::cli {

// That the operands are one directory, or for verify some files, and the manifest a file.
absl::Status CheckManifestOperands(const Source& source);

// Writes nothing unless all that the tree holds is accounted for.
absl::StatusOr<Exit> SignManifest(const SignRun& run, const ChosenKey& chosen);

// Looks at the tree only once the signature is valid.
absl::StatusOr<Exit> VerifyManifest(const VerifyRun& run, const ChosenKey& chosen);

}  // namespace sigmill::cli
