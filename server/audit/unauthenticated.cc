#include "server/audit/unauthenticated.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/json.h"
#include "server/audit/record.h"

namespace sigmill::server {

bool UnauthenticatedCalls::Note(const std::string& peer, absl::Time now) {
  if (calls_++ == 0) since_ = now;
  if (calls_ <= kOwnLines) return true;
  const std::string host = peer.substr(0, peer.rfind(':'));
  const bool named = counted_by_host_.size() < kNamedHosts || counted_by_host_.contains(host);
  ++counted_by_host_[named ? host : "others"];
  return false;
}

std::string UnauthenticatedCalls::EndPeriod(absl::Time now) {
  if (absl::AbsDuration(now - since_) < kPeriod) return "";  // the clock may be set back
  const size_t calls = std::exchange(calls_, 0);
  if (calls <= kOwnLines) return "";
  const std::string hosts = absl::StrJoin(
      std::exchange(counted_by_host_, {}), ",", [](std::string* out, const auto& host) {
        absl::StrAppend(out, JsonString(host.first), ":", host.second);
      });
  return EventLine("unauthenticated", absl::StrCat(R"("since":)", JsonTime(since_), R"(,"calls":)",
                                                   calls - kOwnLines, R"(,"peers":{)", hosts, "}"));
}

}  // namespace sigmill::server
