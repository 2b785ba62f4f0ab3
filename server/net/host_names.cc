#include "server/net/host_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/text.h"

namespace sigmill::server {

absl::Status HostNames::Check(std::string_view header) const {
  if (any_ || header.empty()) return absl::OkStatus();
  const std::string host = absl::AsciiStrToLower(
      std::string(header.ends_with(']') ? header : header.substr(0, header.rfind(':'))));
  const auto is = [&](const std::string& name) { return absl::EqualsIgnoreCase(name, host); };
  if (Address{host}.IsLocal() || std::ranges::any_of(further_, is)) return absl::OkStatus();
  return absl::PermissionDeniedError("this port is on loopback, and does not answer to the host " +
                                     Quoted(host) + "; behind a proxy, add that to host_names");
}

}  // namespace sigmill::server
