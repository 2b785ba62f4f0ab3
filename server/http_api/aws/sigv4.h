// AWS's Signature Version 4, for requests to KMS.
#pragma once

#include "absl/time/time.h"
#include "server/http_api/door.h"

namespace sigmill::server::aws {

// From the request's Authorization header. `now` decides whether it is fresh.
absl::StatusOr<Proof> ProofOf(const HttpRequest& request, absl::Time now);

// That the request's credentials name, or else AWS's first.
std::string RegionOf(const HttpRequest& request);

}  // namespace sigmill::server::aws
