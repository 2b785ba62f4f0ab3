// The addresses that the server listens on.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace sigmill::server {

struct Address {
  // HOST:PORT, with brackets around an IPv6 host. Port 0 takes any that is free.
  static absl::StatusOr<Address> Parse(const std::string& text);

  [[nodiscard]] std::string ToString() const { return host + ":" + std::to_string(port); }
  [[nodiscard]] bool IsLoopback() const;

  // For after a failure: neither gRPC nor CivetWeb says why it could not listen.
  [[nodiscard]] absl::Status WhyNotListening(const std::string& protocol) const;

  std::string host;
  int port = 0;
};

}  // namespace sigmill::server
