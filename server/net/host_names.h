// Which names a port answers to. A web page can have its own name resolve to 127.0.0.1, and the
// browser then lets it use a port there. Only the request's Host header shows that.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "base/address.h"

namespace sigmill::server {

class HostNames {
 public:
  HostNames() = default;  // any

  // Loopback's own names, and `further` ones. With TLS it takes any, since the browser checks the
  // name, and so it does off loopback.
  HostNames(const Address& port, bool tls, std::vector<std::string> further)
      : any_(tls || port.IsUnix() || !port.IsLocal()), further_(std::move(further)) {}

  // An empty header is none, which no browser sends.
  [[nodiscard]] absl::Status Check(std::string_view header) const;

 private:
  bool any_ = true;
  std::vector<std::string> further_;
};

}  // namespace sigmill::server
