// The actions of the AWS KMS door.
#pragma once

#include <string>

#include "server/http_api/door.h"
#include "server/http_api/fields.h"

namespace sigmill::server::aws {

// `arn` is what each ARN in the reply starts with.
using Action = absl::StatusOr<MakeReply>(Call& call, Fields& fields, const std::string& arn);
Action Sign, Verify, GetPublicKey, DescribeKey, ListKeys, ListAliases;

// A payload of a status, for an error that its cause does not tell.
inline constexpr char kErrorType[] = "aws-error-type";

ApiReply ErrorReply(unsigned status, const std::string& type, const std::string& message);

}  // namespace sigmill::server::aws
