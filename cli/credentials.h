#pragma once

#include "cli/commands.h"

namespace sigmill::cli {

// --server, with what its certificates' and its token's files hold.
absl::StatusOr<client::Options> ServerOptions(const Arguments& arguments);

}  // namespace sigmill::cli
