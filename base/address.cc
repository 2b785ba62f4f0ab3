#include "base/address.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/descriptor.h"
#include "base/status.h"

namespace sigmill {
namespace {

sockaddr_un SocketName(const std::string& path) {
  sockaddr_un name = {AF_UNIX, {}};
  path.copy(name.sun_path, sizeof name.sun_path - 1);
  return name;
}

}  // namespace

absl::StatusOr<Address> Address::Parse(const std::string& text) {
  if (text.starts_with("unix:")) {
    const std::string path = text.substr(text.starts_with("unix:///") ? 7 : 5);
    if (!path.empty() && path.size() < sizeof sockaddr_un::sun_path && !path.starts_with("//") &&
        path.find_first_of("?#%") == std::string::npos) {
      return Address{"", 0, path};
    }
    return absl::InvalidArgumentError("a socket's path must have 1 to 107 bytes, and no ?, # or %");
  }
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

std::string Address::ToString() const {
  return IsUnix() ? "unix:" + path : absl::StrCat(host, ":", port);
}

bool Address::IsLocal() const {
  in_addr ipv4{};
  return IsUnix() || host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &ipv4) == 1 && ntohl(ipv4.s_addr) >> 24 == 127);
}

absl::Status Address::CheckSocketIsFree() const {
  if (!IsUnix()) return absl::OkStatus();
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr_un name = SocketName(path);
  if (connect(probe.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0 &&
      errno != EAGAIN) {
    return absl::OkStatus();
  }
  errno = EADDRINUSE;
  return FileError("listen for gRPC on", ToString());
}

absl::Status Address::WhyNotListening(const std::string& protocol) const {
  const std::string what = absl::StrCat(protocol, " on ", ToString());
  const auto try_bind = [&](const sockaddr* name, socklen_t size) {
    const Descriptor probe(socket(name->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!probe || bind(probe.get(), name, size) != 0) return FileError("listen for", what);
    return absl::FailedPreconditionError("cannot listen for " + what);
  };
  if (IsUnix()) {
    const sockaddr_un name = SocketName(path);
    return try_bind(reinterpret_cast<const sockaddr*>(&name), sizeof name);
  }
  const absl::StatusOr<Resolved> found = Resolve();
  if (found.ok()) return try_bind((*found)->ai_addr, (*found)->ai_addrlen);
  return At("cannot listen for " + what, found.status());
}

absl::StatusOr<Address::Resolved> Address::Resolve() const {
  const std::string bare(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(bare.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    return absl::UnavailableError(absl::StrCat(host, ": ", gai_strerror(error)));
  }
  return Resolved(found, freeaddrinfo);
}

}  // namespace sigmill
