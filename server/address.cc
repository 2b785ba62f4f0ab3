#include "server/address.h"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace sigmill::server {

absl::StatusOr<Address> Address::Parse(const std::string& text) {
  const size_t colon = text.rfind(':');
  Address address{text.substr(0, colon)};
  const bool bracketed = absl::StartsWith(address.host, "[") && absl::EndsWith(address.host, "]");
  if (colon == std::string::npos || address.host.empty() ||
      (!bracketed && absl::StrContains(address.host, ':')) ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > 65535) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not an address: give HOST:PORT, such as 127.0.0.1:50051"));
  }
  return address;
}

bool Address::IsLoopback() const {
  return host == "localhost" || host == "[::1]" ||
         (absl::StartsWith(host, "127.") && host.find_first_not_of("0123456789.") == host.npos);
}

absl::Status Address::WhyNotListening(const std::string& protocol) const {
  const std::string what = absl::StrCat("cannot listen for ", protocol, " on ", ToString());
  const std::string bare(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(bare.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    return absl::InvalidArgumentError(absl::StrCat(what, ": ", gai_strerror(error)));
  }
  const int probe = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const absl::Cleanup closer = [&] {
    if (probe >= 0) close(probe);
    freeaddrinfo(found);
  };
  if (probe >= 0 && bind(probe, found->ai_addr, found->ai_addrlen) == 0) {
    return absl::FailedPreconditionError(what);
  }
  return absl::FailedPreconditionError(absl::ErrnoToStatus(errno, what).message());
}

}  // namespace sigmill::server
