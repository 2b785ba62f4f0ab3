// The paths of the Transit door. Each handler takes what its path names.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "server/http_api/door.h"

namespace sigmill::server::transit {

struct Path {
  std::string key;
  std::string detail;  // what may follow the key: a hash, or a version
  std::string format;  // from the query
};

using Handled = absl::StatusOr<MakeReply>;

Handled Sign(const Path& path, Call& call, const HttpRequest& request);
Handled SignJwt(const Path& path, Call& call, const HttpRequest& request);
Handled Verify(const Path& path, Call& call, const HttpRequest& request);

Handled ReadKey(const Path& path, Call& call, const HttpRequest& request);
Handled ExportPublicKey(const Path& path, Call& call, const HttpRequest& request);
Handled ListKeys(const Path& path, Call& call, const HttpRequest& request);
Handled CreateKey(const Path& path, Call& call, const HttpRequest& request);
Handled RotateKey(const Path& path, Call& call, const HttpRequest& request);

Handled LookUpToken(Call& call, const HttpRequest& request);
ApiReply Health(bool serving);
ApiReply SealStatus(bool serving);
ApiReply Leader(bool serving);

using Data = nlohmann::ordered_json;
ApiReply WithData(const Data& data);

// What stands around the `data` of each reply.
inline constexpr std::string_view kBeforeData =
    R"({"lease_id":"","renewable":false,"lease_duration":0,"wrap_info":null,"warnings":null,"auth":null,"mount_type":"transit","data":)";
inline constexpr std::string_view kAfterData = "}\n";

}  // namespace sigmill::server::transit
