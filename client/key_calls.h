// Describing and changing a server's keys.
#pragma once

#include "client/connection.h"
#include "keys/directory/change.h"

namespace sigmill::client {

absl::StatusOr<keys::Changed> ChangeKey(Connection& connection, const keys::Change& change);
absl::StatusOr<std::vector<keys::KeySummary>> DescribeKeys(Connection& connection,
                                                           const std::string& only);

}  // namespace sigmill::client
