// The limits of the API, which servers enforce and clients plan for.
#pragma once

#include <cstddef>

namespace sigmill::limits {

inline constexpr size_t kMessageBytes = size_t{1} << 20;
inline constexpr size_t kClaimsBytes = kMessageBytes / 2;  // which grow by a third in a token
inline constexpr size_t kIdBytes = 128;
inline constexpr size_t kRequestBytes = size_t{16} << 20;
inline constexpr size_t kReplyBytes = size_t{4} << 20;  // what gRPC clients accept by default

// A parsed item takes 50 times the memory of an empty one on the wire.
inline constexpr size_t kRequestItems = size_t{1} << 18;

// More signatures than fit in a request, and few enough that a reply of errors fits too.
inline constexpr size_t kVerifyBatchItems = 8192;

// A SignBatch with this header, and no more items, is made of single calls and is queued as those.
inline constexpr char kMergedHeader[] = "sigmill-merged";
inline constexpr size_t kMergedItems = 64;

}  // namespace sigmill::limits
